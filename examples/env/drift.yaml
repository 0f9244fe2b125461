# A drifting point, compiled
_target_: drift.drift
noise: 0.1
gamma: 0.9
max_steps: 100
budget: {steps: 10000}
