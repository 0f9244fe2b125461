metric: final_q_error
question: Do the corridor tutorial's settings find the best policy, and its true values?
metrics:
  final_q_error: {tag: exact/q_error, reduce: last, better: lower}
claims:
  - text: Ten episodes leave the tutorial's table further from Q* than our default budget does
    metric: final_q_error
    higher: tutorial Q-learning
    lower: Q-learning
  - text: The tutorial's DQN ends further from Q* than ours
    metric: final_q_error
    higher: tutorial DQN
    lower: DQN
figures:
  - {name: tutorial_steps, plot: episodes, column: length, where: preset=tutorial}
  - {name: tutorial_loss, plot: curves, tag: train/loss, where: preset=tutorial agent=dqn}
  - name: q_error
    plot: scores
    metric: final_q_error
