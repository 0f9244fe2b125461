# Dyna-Q with 0, 5 and 50 planning steps
overrides: env=dyna_maze agent=dyna_q episodes=50 time_limit=false seed=range(100)
arms:
  no planning: agent.planning=0
  5 planning steps: agent.planning=5
  50 planning steps: agent.planning=50
