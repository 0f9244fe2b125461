# Monte Carlo control, as a plain class
_target_: monte_carlo.MonteCarlo
lr: 0.1
epsilon: 0.2
