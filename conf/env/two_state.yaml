# A Markov chain of two states
_target_: rl.envs.mdp_file.mdp_file
file: mdp/two_state.yaml
gamma: 0.9
max_steps: 200
auto_defaults: false
budget: {steps: 1000}
