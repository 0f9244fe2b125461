# Acrobot-v1, compiled
_target_: rl.envs.acrobot.acrobot
max_steps: 500
threshold: -100
auto_defaults: false
budget: {steps: 100000}
tuned:
  tabular: {bins: 2, lr: 0.1, lr_scale: {end: 0.05}}
  dqn: {lr: 0.002, train_every: 2, batch_size: 64}
  rainbow: {lr: 0.001, target_every: 100, priority_alpha: 0.2, noisy_std: 0.1, layer_norm: true}
