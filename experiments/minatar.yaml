title: Replay and target networks on MinAtar
metric: late_train_return
question: >
  What do replay and a target network do on MinAtar, and does PQN do without them? The papers score
  the last 100 training episodes, which is the late training return here. That includes exploring,
  and PQN explores less: its ε ends at 0.05, and DQN's at 0.1. The greedy return leaves ε out.
  Read from Young and Tian's figures, their DQN scores 8.1 on Breakout at a million steps, 7.9
  without a target network and 4.7 without replay. Tuned, at five million steps, it scores 16.8 on
  Asterix, 10 on Breakout, 50 on Freeway, 20 on Seaquest and 44 on Space Invaders.
claims:
  - {text: DQN needs replay, env: minatar game=breakout, metric: late_train_return, higher: DQN, lower: no replay}
  - {text: DQN needs a target network, env: minatar game=breakout, metric: late_train_return, higher: DQN, lower: no target network}
  - {text: PQN beats DQN in as many steps, env: minatar game=breakout, metric: final_return, higher: PQN, lower: DQN}
figures:
  - {name: train_return, plot: curves, tag: train/return}
  - {name: train_return_by_seconds, plot: curves, tag: train/return, x: seconds}
