metric: train_return
question: Does passing credit back over several steps speed SARSA up in the windy grid world?
claims:
  - text: Four-step returns earn more during training than one-step returns
    metric: train_return
    higher: 4-step SARSA
    lower: SARSA
  - text: Traces earn more during training than one-step returns
    metric: train_return
    higher: SARSA(λ)
    lower: SARSA
