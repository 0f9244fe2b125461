# QR-DQN in torch
_target_: qr_dqn.QrDqn
lr: 0.003
epsilon: {start: 1.0, end: 0.05, fraction: 0.5}
quantiles: 16
target_every: 100
