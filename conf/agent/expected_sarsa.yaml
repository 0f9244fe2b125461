# SARSA with the expectation over its next action
defaults: [base/table, _self_]
_target_: rl.agents.tabular.expected_sarsa.expected_sarsa
n_step: 1
