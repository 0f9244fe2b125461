question: Do DQN's refinements speed it up on small control tasks, at plain DQN's tuned settings?
metric: mean_return
claims:
  - {text: Double DQN learns faster, metric: mean_return, higher: double, lower: DQN}
  - {text: A dueling head learns faster, metric: mean_return, higher: dueling, lower: DQN}
  - {text: Three-step returns learn faster, metric: mean_return, higher: 3-step, lower: DQN}
  - {text: Prioritized replay learns faster, metric: mean_return, higher: prioritized, lower: DQN}
  - {text: All four together learn faster, metric: mean_return, higher: all four, lower: DQN}
