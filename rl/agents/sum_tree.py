"""The priorities of a replay buffer's rows, as a sum tree.

Node i holds the sum of nodes 2i and 2i + 1, and the leaves are the rows.
"""

from rl.core import Array
from rl.jit import optional_kernel


@optional_kernel
def set_priority(tree: Array, row: int, priority: float) -> None:
    node = len(tree) // 2 + row
    tree[node] = priority
    while node > 1:
        node //= 2
        tree[node] = tree[2 * node] + tree[2 * node + 1]


@optional_kernel
def by_priority(tree: Array, draws: Array, beta: float, rows: Array, weights: Array) -> None:
    leaves, heaviest = len(tree) // 2, 0.0
    for i in range(len(draws)):
        mass, node = (i + draws[i]) / len(draws) * tree[1], 1
        while node < leaves:
            node *= 2
            if mass >= tree[node] and tree[node + 1] > 0:
                mass, node = mass - tree[node], node + 1
        rows[i], weights[i] = node - leaves, tree[node] ** -beta
        heaviest = max(heaviest, weights[i])
    for i in range(len(draws)):
        weights[i] /= heaviest


@optional_kernel
def reprioritize(tree: Array, rows: Array, errors: Array, alpha: float) -> None:
    for i in range(len(rows)):
        priority = (abs(errors[i]) + 1e-6) ** alpha
        set_priority(tree, rows[i], priority)
        tree[0] = max(tree[0], priority)
