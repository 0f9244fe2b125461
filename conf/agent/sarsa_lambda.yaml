# SARSA with eligibility traces
defaults: [base/table, _self_]
_target_: rl.agents.tabular.sarsa_lambda.sarsa_lambda
lam: 0.8
traces: replacing
