_target_: plain.AroundDqn
