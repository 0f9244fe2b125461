_target_: brought.NativeMdp
number: 0
max_steps: 200
