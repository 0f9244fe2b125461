# DQN with Expected SARSA's target
defaults: [dqn, _self_]
td_target: expected
