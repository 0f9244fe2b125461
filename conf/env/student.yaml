# David Silver's student MDP
_target_: rl.envs.mdp_file.mdp_file
file: mdp/student.yaml
gamma: 1.0
max_steps: 200
threshold: 6
auto_defaults: false
budget: {steps: 5000}
tuned:
  tabular: {lr_scale: {end: 0.0}}
  dqn: {target_every: 100, learning_starts: 100}
