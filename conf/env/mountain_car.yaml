# MountainCar-v0, compiled
_target_: rl.envs.mountain_car.mountain_car
gravity: 0.0025
force: 0.001
gamma: 0.995
max_steps: 200
threshold: -110
auto_defaults: false
budget: {steps: 120000}
tuned:
  tabular: {tilings: 8, bins: 8, lr: 0.6, lr_scale: {end: 0.0}, epsilon: 0.0}
  sarsa_lambda: {lam: 0.9, lr: 0.3}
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
  pqn:  # Gallici et al. 2025
    env.budget.steps: 500000
    n_envs: 32
    rollout_steps: 64
    minibatches: 16
    lam: 0.95
    lr: 0.0001
    epsilon: {end: 0.2, fraction: 0.2}
    reward_scale: 0.1
    hidden: [256, 256]
