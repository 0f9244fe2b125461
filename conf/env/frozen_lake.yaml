# Gymnasium's slippery 4×4 FrozenLake-v1
_target_: rl.envs.grid.grid
layout: |
  S...
  .X.X
  ...X
  X..G
actions: [left, down, right, up]
step_reward: 0.0
goal_reward: 1.0
pit_reward: 0.0
slip: 0.6666666666666666
gamma: 0.99
max_steps: 100
threshold: 0.7
auto_defaults: false
budget: {steps: 50000}
tuned:
  tabular: {lr_scale: {end: 0.05}}
  dqn: {train_every: 2}
  rainbow: {noisy_std: 0.1, epsilon: {start: 1.0, end: 0.05}}
