"""rejax's DQN on CartPole, vmapped over seeds. Prints the seconds a step, less compilation."""

import sys
import time

import jax
from rejax import DQN

buffer, seeds, steps = map(int, sys.argv[1:])
algorithm = DQN.create(
    env="CartPole-v1",
    agent_kwargs={"activation": "relu"},  # its layers are 64×64
    num_envs=1,
    buffer_size=buffer,
    fill_buffer=0,
    batch_size=32,
    total_timesteps=steps,
    eval_freq=steps,
    target_update_freq=128,
    ddqn=False,
    skip_initial_evaluation=True,
).replace(eval_callback=lambda *_: ())
keys = jax.random.split(jax.random.PRNGKey(0), seeds)
train = jax.jit(jax.vmap(algorithm.train)).lower(keys).compile()
started = time.perf_counter()
jax.block_until_ready(train(keys))
print((time.perf_counter() - started) / (steps * seeds))
