# CartPole-v1, compiled
_target_: rl.envs.cartpole.cartpole
gravity: 9.8
force: 10.0
cart_mass: 1.0
pole_mass: 0.1
pole_length: 1.0
max_steps: 500
threshold: 475
auto_defaults: false
budget: {steps: 50000}
tuned:
  tabular:
    tilings: 16
    bins: 4
    lr: 0.6
    lr_scale: {end: 0.0}
    epsilon: {start: 0.1, end: 0.0, fraction: 1.0}
    initial_value: 100
  sarsa_lambda: {lam: 0.9, lr: 0.3}
  dqn: {lr: 0.002, batch_size: 64, target_every: 128, epsilon: {fraction: 0.1}, normalize: true}
  qr_dqn: {n_step: 3}  # with 1, a fifth of the seeds end far below 500
  rainbow: {priority_alpha: 0.2, noisy_std: 0.1, layer_norm: true}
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
