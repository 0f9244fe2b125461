overrides: env=windy steps=300 eval.every=300 log.every=300
arms:
  tuned: {overrides: agent=sarsa, tune: "agent.lr=0.1,0.5"}
  planner: agent=dyna_q
tune: {seed: 9}
