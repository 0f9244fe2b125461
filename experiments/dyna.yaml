metric: train_length
question: How much real experience does planning with a learned model save?
metrics:
  train_length: {tag: episodes/length, better: lower}
names: {train_length: Mean length of a training episode}
claims:
  - text: Five planning steps shorten the episodes
    metric: train_length
    higher: no planning
    lower: 5 planning steps
  - text: Fifty shorten them further
    metric: train_length
    higher: 5 planning steps
    lower: 50 planning steps
figures:
  - {name: episode_length, plot: episodes, column: length, ylim: [0, 400]}
