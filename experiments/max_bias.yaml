metric: share_left
question: Does the maximum over noisy estimates lure Q-learning into a losing gamble?
metrics:
  # An episode that goes left takes two steps, and one that goes right takes one.
  share_left: {tag: episodes/length, offset: -1, better: lower}
  late_share_left: {tag: episodes/length, offset: -1, last: 20, better: lower}
names:
  share_left: Share of episodes that go left
  late_share_left: Share of the last 20 episodes that go left
claims:
  - text: Q-learning goes left more often than Double Q-learning
    metric: share_left
    higher: Q-learning
    lower: Double Q
  - text: Q-learning overestimates more
    metric: peak_q_bias
    higher: Q-learning
    lower: Double Q
figures:
  - name: episode_length
    plot: episodes
    column: length
    ylim: [1, 2]
    caption: The mean length, less 1, is the share of episodes that go left.
