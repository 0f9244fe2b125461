# The Dyna maze (Sutton and Barto, example 8.1)
_target_: rl.envs.grid.grid
layout: |
  .......#G
  ..#....#.
  S.#....#.
  ..#......
  .....#...
  .........
step_reward: 0.0
goal_reward: 1.0
slip: 0.0
gamma: 0.95
max_steps: 200
threshold: 1
auto_defaults: false
budget: {steps: 20000}
tuned:
  tabular: {lr: 0.1, epsilon: 0.1}
  dqn: {target_every: 100, epsilon: {fraction: 0.5}}
