question: >
  What do replay and a target network each do for DQN, once every arm has its best step size?
  Read the correlation with care. It is that of successive updates' mean TD errors, and a batch's
  mean keeps the bias that the network shares across states while it loses the noise. An arm
  without replay has a batch of one or two, so only "recent + target" meets replay on equal terms.
metrics:
  update_correlation: {tag: train/update_correlation, better: lower}
factors: {keys: [agent.replay, agent.target_net], where: agent.sampling=uniform}
claims:
  - text: Replay makes better use of data
    metric: mean_return
    higher: replay + target
    lower: target only
  - text: Replay breaks the correlation between successive updates
    metric: update_correlation
    higher: target only
    lower: replay + target
  - text: Mixing old data helps, beyond reusing recent data
    metric: mean_return
    higher: replay + target
    lower: recent + target
  - text: A target network curbs overestimation
    env: maze
    metric: peak_q_bias
    higher: replay only
    lower: replay + target
  - text: A target network steadies learning
    metric: instability
    higher: replay only
    lower: replay + target
figures:
  - {name: grid, plot: grid, where: agent.sampling=uniform, metric: mean_return}
  - {name: correlation, plot: curves, tag: train/update_correlation, smooth: 3}
