# Stock keeping, as a plain class
_target_: inventory.Inventory
capacity: 8
gamma: 0.9
max_steps: 30
budget: {steps: 20000}
