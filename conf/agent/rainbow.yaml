# Rainbow: C51 with double, dueling, n-step, priorities and noisy layers
defaults: [dqn, _self_]
head: categorical
double: true
dueling: true
n_step: 3
prioritized: true
priority_alpha: 0.5
noisy: true
epsilon: {start: 0.0, end: 0.0}
