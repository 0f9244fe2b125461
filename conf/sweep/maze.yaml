# The maze tutorial's DQN beside our defaults
overrides: env=maze seed=range(30)
arms:
  DQN: agent=dqn
  tutorial DQN: agent=dqn preset=tutorial
  tutorial DQN, no target: agent=dqn preset=tutorial agent.target_net=false
  Q-learning: agent=q_learning
  SARSA: agent=sarsa
