# Uniformly random actions: the baseline
_target_: rl.agents.uniform.uniform
