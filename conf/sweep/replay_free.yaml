# With and without replay on the control tasks, each arm's learning rate tuned
overrides: env=cartpole,acrobot,mountain_car seed=range(30) eval.episodes=5
arms:
  DQN:
    overrides: agent=dqn
    tune: agent.lr=1e-4,3e-4,1e-3,3e-3,1e-2
  no target network:
    overrides: agent=dqn agent.target_net=false
    tune: agent.lr=3e-5,1e-4,3e-4,1e-3,3e-3
  no replay:
    overrides: agent=dqn agent.replay=false
    tune: agent.lr=1e-4,3e-4,1e-3,3e-3,1e-2
  PQN:
    overrides: agent=pqn
    tune: agent.lr=3e-5,1e-4,3e-4,1e-3,3e-3
  tiled SARSA(λ):
    overrides: agent=sarsa_lambda
    tune: agent.lr=0.03,0.1,0.25,0.5,1.0
tune:
  seed: range(1000,1003)
  metric: mean_return
