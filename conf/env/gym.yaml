# Any Gymnasium task with discrete actions: env.id=ID
_target_: rl.envs.gym.GymEnv
id: null
kwargs: null
wrappers: []
action_mask: true  # obey a mask that the task publishes
register: null  # MODULE:FUNCTION, for a package that registers its ids in a function
auto_defaults: true
budget: {steps: 50000}  # a table gets more on a large task
