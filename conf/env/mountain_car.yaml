# MountainCar-v0, compiled
_target_: rl.envs.mountain_car.mountain_car
gamma: 0.995
max_steps: 200
threshold: -110
auto_defaults: false
budget: {steps: 120000}
tuned:
  tabular: {bins: 12, lr: 0.5, epsilon: {start: 0.1, end: 0.0}, lr_scale: {end: 0.05}}
  dyna_q: {bins: 20, lr: 0.1}
  dqn:
    lr: 0.004
    batch_size: 64
    buffer_size: 30000
    train_every: 2
    target_every: 300
    epsilon: {end: 0.02, fraction: 0.05}
    normalize: true
    init_std: 0.8  # with torch's smaller weights, most seeds never find the flag
  rainbow: {lr: 0.002, noisy_std: 0.1}
  qr_dqn: {n_step: 8}
