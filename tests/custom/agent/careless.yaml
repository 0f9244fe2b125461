_target_: brought.Careless
