# The corridor tutorial's settings beside our defaults
overrides: env=corridor seed=range(30)
arms:
  Q-learning: agent=q_learning
  SARSA: agent=sarsa
  DQN: agent=dqn
  tutorial Q-learning: agent=q_learning preset=tutorial
  tutorial SARSA: agent=sarsa preset=tutorial
  tutorial DQN: agent=dqn preset=tutorial
