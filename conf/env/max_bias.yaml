# Maximisation bias (Sutton and Barto, example 6.7)
_target_: rl.envs.mdp_file.mdp_file
file: mdp/max_bias.yaml
gamma: 1.0
max_steps: 200
auto_defaults: false
budget: {episodes: 300}
tuned:
  tabular: {lr: 0.1, epsilon: 0.1}
  dqn: {target_every: 20, learning_starts: 10}
