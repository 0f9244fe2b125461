# The windy grid world (Sutton and Barto, example 6.5)
_target_: rl.envs.grid.grid
layout: |
  ..........
  ..........
  ..........
  S......G..
  ..........
  ..........
  ..........
wind: [0, 0, 0, 1, 1, 1, 2, 2, 1, 0]
step_reward: -1.0
goal_reward: -1.0
slip: 0.0
gamma: 1.0
max_steps: 200
threshold: -20
auto_defaults: false
budget: {steps: 30000}
tuned:
  tabular: {lr: 0.5, epsilon: 0.1, lr_scale: {end: 0.1}}
  dqn: {target_every: 100}
  rainbow: {noisy_std: 0.1}
  qr_dqn: {lr: 0.005, init_std: 0.1, epsilon: 0.05}  # with the others, it seldom finds the goal
