# docs/config.md explains every key.
defaults:
  - _self_
  - env: maze
  - agent: dqn
  - preset: null

env:
  gamma: 0.99
  max_steps: null  # the task's own limit
  threshold: null  # the evaluation return that counts as solved
  references: null  # the two returns that normalised scores call 0 and 1
  auto_defaults: true  # whether the agents' defaults follow from the task
  budget: {steps: null, episodes: null}  # used unless steps or episodes is given

seed: 0
steps: null
episodes: null
time_limit: true  # in training; evaluation always has one
device: cpu
init_from: null  # a stored run, or filters that pick one for each seed
eval: {every: null, episodes: 10}
log: {every: null}

# These change no result.
out: runs
study: null
note: null
tags: null
workers: null
checkpoint_seconds: 30
job_minutes: 10
render: false
show: {fps: 8, first: 2, last: 2, every: 100}
