title: Is replay needed at all?
question: >
  How does DQN compare with PQN and tiled SARSA(λ), which use neither replay nor a target network?
  Each agent has its own default budget, which is 500,000 steps for PQN, and the best of five
  learning rates.
metrics:
  seconds_to_solve: {tag: eval/return, reduce: first_reached, by: seconds, better: lower}
claims:
  - {text: DQN needs replay, metric: final_return, higher: DQN, lower: no replay}
  - {text: DQN needs a target network, metric: final_return, higher: DQN, lower: no target network}
  - {text: PQN makes up for replay, metric: final_return, higher: PQN, lower: no replay}
  - {text: Replay saves steps, metric: time_to_solve, higher: PQN, lower: DQN}
  - {text: Tiles save compute time, metric: seconds_to_solve, higher: DQN, lower: tiled SARSA(λ)}
figures:
  - {name: eval_return_by_seconds, plot: curves, x: seconds}
