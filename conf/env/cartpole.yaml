# CartPole-v1, compiled
_target_: rl.envs.cartpole.cartpole
max_steps: 500
threshold: 475
auto_defaults: false
budget: {steps: 50000}
tuned:
  tabular: {bins: 6, lr_scale: {end: 0.05}}
  dqn: {lr: 0.002, batch_size: 64, target_every: 128, epsilon: {fraction: 0.1}, normalize: true}
  qr_dqn: {n_step: 3}  # with 1, a fifth of the seeds end far below 500
  rainbow: {priority_alpha: 0.2, noisy_std: 0.1, layer_norm: true}
