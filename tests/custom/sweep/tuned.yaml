overrides: env=cliff episodes=100 seed=range(4)
arms:
  edge: {overrides: agent=expected_sarsa, tune: "agent.lr=0.001,0.01,0.5"}
  'a_b & <i>50%</i>': {overrides: agent=q_learning, tune: "agent.lr=0.5,0.001"}
  '=1+1': agent=sarsa
tune: {seed: "range(100,103)", metric: train_return}
