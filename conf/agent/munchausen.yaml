# Munchausen DQN: its target adds the scaled log-policy to the reward
defaults: [dqn, _self_]
td_target: munchausen
