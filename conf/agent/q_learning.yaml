# Q-learning: off-policy, tabular
defaults: [base/table, _self_]
_target_: rl.agents.tabular.q_learning.QLearning
n_step: 1
