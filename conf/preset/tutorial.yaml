# The tutorials' own settings, by task and agent. docs/tutorials.md compares them with ours.
corridor:
  all: {time_limit: false, env.budget: {steps: null, episodes: 10}}
  tabular: &table {lr: 0.1, epsilon: 0.1, initial_value: 0.0}
  random: {}
  dqn:
    hidden: [50]
    init_std: 0.1
    lr: 0.01
    lr_scale: 1.0
    buffer_size: 30
    batch_size: 2
    learning_starts: 30
    target_every: 10
    epsilon: 0.1
    env.budget.episodes: 50
maze:
  all: {time_limit: false, env.budget: {steps: null, episodes: 500}}
  tabular: *table
  random: {}
  dqn:
    hidden: [10]
    init_std: 0.1
    lr: 0.01
    lr_scale: 1.0
    buffer_size: 200
    batch_size: 16
    learning_starts: 201
    train_every: 5
    target_every: 500
    epsilon: {start: 1.0, end: 0.0, fraction: 1.0}
