_target_: brought.Bandit
drift: 0.0
budget: {steps: 1000}
