# Double Q-learning: two tables, against maximisation bias
defaults: [base/table, _self_]
_target_: rl.agents.tabular.double_q.double_q
n_step: 1
