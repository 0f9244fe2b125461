_target_: probes.Counter
gamma: 0.5
max_steps: 3
budget: {steps: 30}
