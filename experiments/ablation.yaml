title: What replay and a target network do
question: >
  What do replay and a target network each do for DQN, once every arm has its best learning rate?
  To measure correlation, the study takes the cosine between the gradients of successive updates.
  A larger batch has a less noisy gradient, so cosines are compared only at equal batch size: the
  arm "small replay + target" has the same batch size as the arms without replay. The arms' tuned
  learning rates still differ, and that changes the cosine too.
metrics:
  gradient_cosine: {tag: train/gradient_cosine, better: lower}
factors: {keys: [agent.replay, agent.target_net], where: "agent.sampling=uniform agent.batch_size=32,64"}
claims:
  - text: Replay makes better use of data
    metric: mean_return
    higher: replay + target
    lower: target only
  - text: Replay breaks the correlation between successive updates
    metric: gradient_cosine
    higher: target only
    lower: small replay + target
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
  - {name: grid, plot: grid, where: "agent.sampling=uniform agent.batch_size=32,64", metric: mean_return}
  - {name: correlation, plot: curves, tag: train/gradient_cosine, smooth: 3}
