_target_: habits.Slotted
budget: {steps: 10}
