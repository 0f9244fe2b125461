_target_: probes.Faulty
fault: raise
seeds: [1, 2]
max_steps: 5
budget: {steps: 50}
