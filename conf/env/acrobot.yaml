# Acrobot-v1, compiled
_target_: rl.envs.acrobot.acrobot
gravity: 9.8
torque: 1.0
max_steps: 500
threshold: -100
auto_defaults: false
budget: {steps: 100000}
tuned:
  tabular: {tilings: 32, bins: 2, lr: 0.6, lr_scale: {end: 0.0}, epsilon: 0.0}
  sarsa_lambda: {tilings: 64, bins: 3, lam: 0.88, lr: 0.5, epsilon: {start: 0.03}}
  dqn: {lr: 0.002, train_every: 2, batch_size: 64}
  rainbow: {lr: 0.001, target_every: 100, priority_alpha: 0.2, noisy_std: 0.1, layer_norm: true}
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
