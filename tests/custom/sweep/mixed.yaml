overrides: env=cartpole seed=range(2) eval.episodes=2 checkpoint_seconds=0.05
arms:
  tabular: agent=sarsa agent.n_step=3 steps=5e6
  fused: agent.prioritized=true steps=12000
  torch: agent.backend=torch steps=1500
