# SARSA: on-policy, tabular
defaults: [base/table, _self_]
_target_: rl.agents.tabular.sarsa.sarsa
n_step: 1
