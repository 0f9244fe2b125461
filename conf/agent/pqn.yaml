# PQN: Q(λ) on many copies of the task, with no replay and no target network
_target_: rl.agents.deep.pqn_config.pqn
family: pqn

n_envs: 8
rollout_steps: 4
minibatches: 4
epochs: 4
lam: 0.65
reward_scale: 1.0

lr: 0.001
lr_scale: {start: 1.0, end: 0.0, steps: null, episodes: null, fraction: 1.0}
epsilon: {start: 1.0, end: 0.1, steps: null, episodes: null, fraction: 0.5}
explorer: epsilon_greedy
boltzmann_temperature: {start: 1.0, end: 0.01, steps: null, episodes: null, fraction: 0.5}
loss: squared
max_grad_norm: 10.0

head: mean
atoms: 51
v_min: null
v_max: null
grow_support: false
dueling: false

hidden: [64, 64]
activation: relu
layer_norm: true
init_std: null
normalize: false
backend: auto
network: null
optimizer: radam
