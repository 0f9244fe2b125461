# One-step SARSA against n-step returns and traces, each with its learning rate tuned
overrides: env=windy seed=range(100) steps=10000
arms:
  SARSA: agent=sarsa
  4-step SARSA: agent=sarsa agent.n_step=4
  SARSA(λ): agent=sarsa_lambda
tune:
  grid: agent.lr=0.1,0.2,0.4,0.6,0.8,1
  seed: range(1000,1020)
  metric: train_return
