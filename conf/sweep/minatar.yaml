# Replay and target networks on MinAtar. Two to four hours of one core
overrides: env=minatar seed=range(3) eval.every=100000 eval.episodes=5
arms:
  DQN: agent=dqn
  no target network: agent=dqn agent.target_net=false
  no replay: agent=dqn agent.replay=false
  PQN: agent=pqn
  PQN, 2M steps: agent=pqn steps=2000000 env.game=asterix,breakout,freeway,seaquest,space_invaders
