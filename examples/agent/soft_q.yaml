# Soft Q-learning, compiled
defaults: [base/table, _self_]
_target_: soft_q.SoftQ
temperature: 0.01
