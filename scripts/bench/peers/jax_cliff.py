"""Q-learning on the cliff as a JAX scan over 1000 vmapped seeds. Prints the seconds a step."""

import time

import gymnasium
import jax
import jax.numpy as jnp

SEEDS, STEPS = 1000, 10_000
table = gymnasium.make("CliffWalking-v1").unwrapped.P  # type: ignore[attr-defined]
following, rewards, ends = (
    jnp.array([[table[s][a][0][i] for a in range(4)] for s in range(48)]) for i in (1, 2, 3)
)


def step(carry: tuple, draws: jax.Array) -> tuple:
    q, state = carry
    values = q[state]
    allowed = (values == values.max()) | (draws[0] < 0.1)  # ties at random, from one draw
    action = jnp.argmax(jnp.cumsum(allowed) > draws[1] * allowed.sum())
    after, done = following[state, action], ends[state, action]
    target = rewards[state, action] + jnp.where(done, 0, q[after].max())
    q = q.at[state, action].add(0.5 * (target - values[action]))
    return (q, jnp.where(done, 36, after)), None


def train(key: jax.Array) -> jax.Array:
    start = jnp.zeros((48, 4)), jnp.int32(36)
    return jax.lax.scan(step, start, jax.random.uniform(key, (STEPS, 2)))[0][0]


keys = jax.random.split(jax.random.PRNGKey(0), SEEDS)
compiled = jax.jit(jax.vmap(train)).lower(keys).compile()
started = time.perf_counter()
q = compiled(keys).block_until_ready()
seconds = time.perf_counter() - started
assert abs(q[:, 36].max(axis=1).mean() + 13) < 0.5
print(seconds / (SEEDS * STEPS))
