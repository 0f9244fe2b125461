_target_: brought.compiled_bandit
budget: {steps: 1000}
