# Q-learning against Double Q-learning where noise misleads the maximum
overrides: env=max_bias seed=range(1000)
arms:
  Q-learning: agent=q_learning
  Double Q: agent=double_q
