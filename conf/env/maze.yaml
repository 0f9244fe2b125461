# The tutorials' 4×4 maze, with one pit
_target_: rl.envs.grid.grid
layout: |
  S...
  ..X.
  ..G.
  ....
features: coordinates
step_reward: 0.0
goal_reward: 1.0
pit_reward: -1.0
slip: 0.0
gamma: 0.9
max_steps: 200
threshold: 1
auto_defaults: false
budget: {steps: 10000}
tuned:
  tabular: {lr: 0.2, epsilon: {end: 0.0, fraction: 0.8}, initial_value: 1.0}
  dqn: {lr: 0.003, target_every: 100, learning_starts: 100, epsilon: {end: 0.1, fraction: 0.5}}
