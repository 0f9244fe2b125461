# Q-learning that also plans with a learned model
defaults: [base/table, _self_]
_target_: rl.agents.tabular.dyna_q.dyna_q
n_step: 1
planning: 5
model: counts
