metric: final_regret
question: Does the maze tutorial's DQN find the four-step path as often as our defaults do?
claims:
  - text: The tutorial's DQN ends with more regret than ours
    metric: final_regret
    higher: tutorial DQN
    lower: DQN
figures:
  - {name: tutorial_steps, plot: episodes, column: length, where: preset=tutorial, smooth: 10}
  - {name: tutorial_loss, plot: curves, tag: train/loss, where: preset=tutorial}
