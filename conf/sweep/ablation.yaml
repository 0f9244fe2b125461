# Replay × target network, with each arm's learning rate tuned
overrides: env=maze,cartpole,acrobot agent=dqn seed=range(30) eval.episodes=5 agent.log_gradient_cosine=true
arms:
  replay + target: agent.replay=true agent.target_net=true
  replay only: agent.replay=true agent.target_net=false
  target only: agent.replay=false agent.target_net=true
  neither: agent.replay=false agent.target_net=false
  recent + target: agent.sampling=recent
  small replay + target: agent.batch_size=${agent.train_every}  # the batch of an arm without replay
tune:
  grid: agent.lr=3e-5,1e-4,3e-4,1e-3,3e-3,1e-2
  seed: range(1000,1003)
  metric: mean_return
