# QR-DQN: DQN that learns quantiles of the return
defaults: [dqn, _self_]
head: quantile
