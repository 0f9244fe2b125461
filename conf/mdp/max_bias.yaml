start: A
states:
  A:
    left: {next: B}
    right: {next: end}
  B:
    bet0: &bet {reward: -0.1, noise: 1, next: end}
    bet1: *bet
    bet2: *bet
    bet3: *bet
    bet4: *bet
    bet5: *bet
    bet6: *bet
    bet7: *bet
    bet8: *bet
    bet9: *bet
  end: {}
