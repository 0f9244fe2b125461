# Cliff walking (Sutton and Barto, example 6.6)
_target_: rl.envs.grid.grid
layout: |
  ............
  ............
  ............
  SXXXXXXXXXXG
actions: [up, right, down, left]
step_reward: -1.0
goal_reward: -1.0
pit_reward: -100.0
pit: restart
slip: 0.0
gamma: 1.0
max_steps: 200
threshold: -17  # the safest path
auto_defaults: false
budget: {episodes: 500}
tuned:
  tabular: {lr: 0.5, epsilon: 0.1}
  sarsa_lambda: {lr: 0.1}
  double_q: {lr: 0.3}
  dqn: {target_every: 100, loss: huber}
