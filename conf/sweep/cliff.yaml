# Q-learning, SARSA and Expected SARSA on the cliff
overrides: env=cliff seed=range(100)
arms:
  Q-learning: agent=q_learning
  SARSA: agent=sarsa
  Expected SARSA: agent=expected_sarsa
  _step_sizes: agent=q_learning,sarsa,expected_sarsa agent.lr=0.1,0.3,0.7,0.9,1
