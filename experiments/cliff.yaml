metric: late_train_return
question: >
  Q-learning learns the best path while it walks another. SARSA learns the value of the path that
  it walks. Which does better while exploring, and which afterwards?
focus: agent.lr=0.5
claims:
  - text: SARSA earns more than Q-learning while exploring
    metric: late_train_return
    higher: SARSA
    lower: Q-learning
  - text: Q-learning's greedy policy is the better one
    metric: final_regret
    higher: SARSA
    lower: Q-learning
  - text: Expected SARSA earns more than SARSA while exploring
    metric: late_train_return
    higher: Expected SARSA
    lower: SARSA
figures:
  - {name: episode_return, plot: episodes, smooth: 10, ylim: [-100, 0]}
  - {name: eval_return, plot: curves, ylim: [-200, 0]}
  - name: sensitivity_agent.lr
    plot: sensitivity
    where: ""
    key: agent.lr
    metric: train_return
