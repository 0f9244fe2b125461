# DQN's refinements on the three control tasks
overrides: env=cartpole,acrobot,mountain_car agent=dqn seed=range(30) eval.episodes=5
arms:
  DQN: ""
  double: agent.double=true
  dueling: agent.dueling=true
  3-step: agent.n_step=3
  prioritized: agent.prioritized=true
  all four: agent.double=true agent.dueling=true agent.n_step=3 agent.prioritized=true
