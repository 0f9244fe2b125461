start: A
states:
  A:
    wait: {next: {A: 0.3, B: 0.7}}
  B:
    wait: {next: {A: 0.9, B: 0.1}}
