# DQN, with replay, a target network and its refinements as switches
_target_: rl.agents.deep.config.dqn
family: dqn

replay: true
target_net: true
sampling: uniform
buffer_size: 50000
batch_size: 32
learning_starts: 500
train_every: 1
target_every: 250
tau: 1.0

lr: 0.001
lr_scale: {start: 1.0, end: 0.0, steps: null, episodes: null, fraction: 1.0}
epsilon: {start: 1.0, end: 0.05, steps: null, episodes: null, fraction: 0.2}
explorer: epsilon_greedy
boltzmann_temperature: {start: 1.0, end: 0.01, steps: null, episodes: null, fraction: 0.5}
loss: squared
max_grad_norm: null

double: false
dueling: false
n_step: 1
prioritized: false
priority_alpha: 0.6
priority_beta: {start: 0.4, end: 1.0, steps: null, episodes: null, fraction: 1.0}

td_target: max
munchausen: {tau: 0.03, alpha: 0.9, floor: -1.0}
head: mean
atoms: 51
v_min: null
v_max: null
grow_support: false

hidden: [64, 64]
activation: relu
layer_norm: false
noisy: false
noisy_std: 0.5
init_std: null
normalize: false
reward_scale: 1.0
backend: auto
network: null
optimizer: null
log_gradient_cosine: false
