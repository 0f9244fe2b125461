# The tutorials' six cells in a row
_target_: rl.envs.grid.grid
layout: S....G
actions: [left, right]
features: index
step_reward: 0.0
goal_reward: 1.0
gamma: 0.9
max_steps: 200
auto_defaults: false
budget: {steps: 5000}
tuned:
  dqn: {target_every: 100, learning_starts: 100, epsilon: {fraction: 0.5}}
