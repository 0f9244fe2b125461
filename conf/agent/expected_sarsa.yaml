# SARSA with the expectation over its next action
defaults: [base/table, _self_]
_target_: rl.agents.tabular.expected_sarsa.ExpectedSarsa
n_step: 1
