# @package agent
family: tabular  # takes the settings that a task has tuned for this family
lr: 0.2
lr_scale: {start: 1.0, end: 1.0, steps: null, episodes: null, fraction: 1.0}
epsilon: {start: 1.0, end: 0.05, steps: null, episodes: null, fraction: 0.5}
explorer: epsilon_greedy
boltzmann_temperature: {start: 1.0, end: 0.01, steps: null, episodes: null, fraction: 0.5}
initial_value: 0.0
bins: 8  # on each dimension of a continuous observation
tilings: 1  # so many offset grids of those bins; a continuous task asks for more
max_tiles: 262144  # past which they are hashed
