# Your own finite MDP: env.file=FILE
_target_: rl.envs.mdp_file.mdp_file
file: null
max_steps: 200
budget: {steps: 20000}
tuned:
  tabular: {lr_scale: {end: 0.0}}
