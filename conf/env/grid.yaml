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
budget: {steps: 100000}
tuned:
  tabular: {initial_value: 1.0, epsilon: {end: 0.0}, lr_scale: {end: 0.0}}
  dqn: {train_every: 4, epsilon: {fraction: 0.5}}
