# C51: DQN that learns a categorical distribution of returns
defaults: [dqn, _self_]
head: categorical
