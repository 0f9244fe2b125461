# Your own maze: env.map=FILE
_target_: rl.envs.grid.grid
map: null
features: one_hot
step_reward: 0.0
goal_reward: 1.0
pit_reward: -1.0
pit: end
slip: 0.0
gamma: 0.9
auto_defaults: true
budget: {steps: 100000}  # a table gets more on a large task
tuned:
  dqn: {train_every: 4, epsilon: {fraction: 0.5}}
