"""PQN on gymnax's Breakout as one jitted scan, at its MinAtar settings. Prints a step's seconds."""

import time
from typing import Any

import gymnax
import jax
import jax.numpy as jnp
import optax
from flax import linen as nn

COPIES, LENGTH, MINIBATCHES, EPOCHS, ROLLOUTS = 128, 32, 32, 2, 8
GAMMA, LAMBDA, EPSILON = 0.99, 0.65, 0.05


class Network(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        x = nn.relu(nn.LayerNorm()(nn.Conv(16, (3, 3), padding="VALID")(x)))
        x = nn.relu(nn.LayerNorm()(nn.Dense(128)(x.reshape(len(x), -1))))
        return nn.Dense(6)(x)


env, options = gymnax.make("Breakout-MinAtar", use_minimal_action_set=False)
net: Any = Network()
optimizer = optax.chain(optax.clip_by_global_norm(10), optax.radam(5e-4))


def rollout(carry: Any, key: jax.Array) -> tuple[Any, None]:
    weights, moments, obs, state = carry

    def step(now: Any, key: jax.Array) -> tuple[Any, Any]:
        (obs, state), (coin, draw, chance) = now, jax.random.split(key, 3)
        q = net.apply(weights, obs)
        explores = jax.random.uniform(coin, (COPIES,)) < EPSILON
        action = jnp.where(explores, jax.random.randint(draw, (COPIES,), 0, 6), q.argmax(1))
        keys = jax.random.split(chance, COPIES)
        after, state, reward, done, _ = jax.vmap(env.step, (0, 0, 0, None))(
            keys, state, action, options
        )
        return (after, state), (obs, action, reward, done, q.max(1))

    def earlier(later: Any, taken: Any) -> tuple[Any, jax.Array]:
        (g, next_value), (reward, done, value) = later, taken
        g = reward + GAMMA * (1 - done) * (LAMBDA * g + (1 - LAMBDA) * next_value)
        return (g, value), g

    def loss(weights: Any, obs: jax.Array, action: jax.Array, g: jax.Array) -> jax.Array:
        return ((net.apply(weights, obs)[jnp.arange(len(g)), action] - g) ** 2).mean()

    def update(learner: Any, rows: jax.Array) -> tuple[Any, None]:
        gradient = jax.grad(loss)(learner[0], *(x[rows] for x in data))
        change, moments = optimizer.update(gradient, learner[1])
        return (optax.apply_updates(learner[0], change), moments), None

    playing, shuffling = jax.random.split(key)
    (obs, state), taken = jax.lax.scan(step, (obs, state), jax.random.split(playing, LENGTH))
    last = net.apply(weights, obs).max(1)
    returns = jax.lax.scan(earlier, (last, last), taken[2:], reverse=True)[1]
    data = [x.reshape(COPIES * LENGTH, *x.shape[2:]) for x in (*taken[:2], returns)]
    orders = [
        jax.random.permutation(x, COPIES * LENGTH) for x in jax.random.split(shuffling, EPOCHS)
    ]
    minibatches = jnp.stack(orders).reshape(EPOCHS * MINIBATCHES, -1)
    weights, moments = jax.lax.scan(update, (weights, moments), minibatches)[0]
    return (weights, moments, obs, state), None


key = jax.random.key(0)
first, states = jax.vmap(env.reset, (0, None))(jax.random.split(key, COPIES), options)
initial = net.init(key, first)
start = initial, optimizer.init(initial), first, states
train = jax.jit(lambda carry: jax.lax.scan(rollout, carry, jax.random.split(key, ROLLOUTS))[0])
compiled = train.lower(start).compile()
started = time.perf_counter()
jax.block_until_ready(compiled(start))
print((time.perf_counter() - started) / (ROLLOUTS * COPIES * LENGTH))
