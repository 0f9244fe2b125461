# MinAtar's five small Atari games: env.game=NAME. Needs the extra `minatar`
_target_: rl.envs.minatar.MinAtar
game: breakout
wrappers: []
max_steps: 10000  # the games have no limit, and Seaquest can go on for ever
auto_defaults: false
budget: {steps: 1000000}
tuned:
  tabular: {tilings: 16}
  dqn:  # Young and Tian 2019
    hidden: [128]
    optimizer: centered_rmsprop
    lr: 0.00025
    lr_scale: 1.0
    loss: huber
    buffer_size: 100000
    learning_starts: 5000
    target_every: 1000
    epsilon: {end: 0.1, steps: 105000}
  pqn:  # Gallici et al. 2025
    hidden: [128]
    n_envs: 128
    rollout_steps: 32
    minibatches: 32
    epochs: 2
    lr: 0.0005
    epsilon: {end: 0.05, fraction: 0.1}
