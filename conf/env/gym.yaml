# Any Gymnasium task with discrete actions: env.id=ID
_target_: rl.envs.gym.GymEnv
id: null
kwargs: null
wrappers: []
register: null  # MODULE:FUNCTION, for a package that registers its ids in a function
budget: {steps: 50000}
tuned:
  tabular: {lr_scale: {end: 0.05}}
