# MountainCar-v0, compiled
_target_: rl.envs.mountain_car.mountain_car
max_steps: 200
threshold: -110
budget: {steps: 120000}
tuned:
  tabular: {bins: 12, epsilon: {start: 0.1, end: 0.0}, lr_scale: {end: 0.05}}
  dqn: {train_every: 2, batch_size: 64, normalize: true}
