# Your own finite MDP: env.file=FILE
_target_: rl.envs.mdp_file.mdp_file
file: null
auto_defaults: true
budget: {steps: 20000}  # a table gets more on a large task
