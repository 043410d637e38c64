"""The order of a dendrogram's leaves in which neighbours are near (Bar-Joseph and others, 2001).

It is the order of SciPy's `optimal_ordering=True`, in time that grows with the cube of the leaves.
Each merge finds the shortest path through its leaves, and turns its two halves by that path's ends.
"""

import numpy as np

from backtester.arrays import Floats, Ints, Record, Records
from backtester.compiled import inlined, kernel, step

# A node's leaves are those from `start` to `stop`, and its second child's begin at `middle`.
NODE = np.dtype([(name, "i8") for name in ("start", "middle", "stop", "is_turned")])


def leaf_order(correlation: Floats, method: str) -> Ints:
    """By decision, the views in that order. `method` is the linkage."""
    from scipy.cluster.hierarchy import linkage

    count = correlation.shape[1]
    order = np.tile(np.arange(count), (len(correlation), 1))
    # Rounded, so that the last digits do not break a tie between identical assets.
    distances = np.sqrt((1 - correlation).clip(min=0) / 2).round(10)
    above = np.triu(np.ones((count, count), bool), 1)
    for distance, leaves in zip(distances, order if count > 2 else (), strict=False):
        merges = linkage(distance[above], method)[:, :2].astype(np.int64)
        nodes = np.zeros(2 * count - 1, NODE)
        lay_out(merges, nodes, leaves)
        paths = np.zeros((count + 1, count))
        turn_halves(merges, nodes, distance.take(leaves, axis=0).take(leaves, axis=1), paths)
        lay_out(merges, nodes, leaves)
    return order


@kernel
def lay_out(merges: Ints, nodes: Records, leaves: Ints) -> None:
    """Fill in the nodes' ranges and the order of the `leaves`. A turned node's are reversed."""
    count = len(leaves)
    for node in range(len(nodes)):  # at first, `stop` is the node's size
        size = 1
        if node >= count:
            size = nodes[merges[node - count, 0]].stop + nodes[merges[node - count, 1]].stop
        nodes[node].start, nodes[node].stop = 0, size
    for merge in range(count - 2, -1, -1):
        parent = nodes[count + merge]
        first = nodes[merges[merge, parent.is_turned]]
        second = nodes[merges[merge, 1 - parent.is_turned]]
        parent.middle = parent.start + first.stop
        first.start, first.stop = parent.start, parent.middle
        second.start, second.stop = parent.middle, parent.stop
        first.is_turned ^= parent.is_turned
        second.is_turned ^= parent.is_turned
    for leaf in range(count):
        leaves[nodes[leaf].start] = leaf


@kernel
def turn_halves(merges: Ints, nodes: Records, distance: Floats, paths: Floats) -> None:
    """`paths` comes as zeros. It takes the shortest length between two leaves that are the ends of
    a node, and its last row that from one end of the left half into the right.
    """
    into_right = paths[-1]
    for merge in range(len(merges)):
        left, right, shortest = nodes[merges[merge, 0]], nodes[merges[merge, 1]], np.inf
        for first in range(left.start, left.stop):
            for leaf in range(right.start, right.stop):
                into_right[leaf] = paths[first, leaf] = np.inf
            start, stop = other_ends(left, first)
            for end in range(start, stop):
                shorten(into_right, paths[first, end], distance[end], right.start, right.stop)
            for entry in range(right.start, right.stop):
                start, stop = other_ends(right, entry)
                shorten(paths[first], into_right[entry], paths[entry], start, stop)
            for last in range(right.start, right.stop):
                paths[last, first] = paths[first, last]
                if paths[first, last] < shortest:
                    shortest = paths[first, last]
                    left.is_turned, right.is_turned = first >= left.middle, last < right.middle


@inlined
def other_ends(node: Record, leaf: int) -> tuple[int, int]:
    """The range in which a path through the node ends, if it begins at this leaf."""
    if node.stop - node.start == 1:
        return node.start, node.stop
    return (node.middle, node.stop) if leaf < node.middle else (node.start, node.middle)


@step
def shorten(lengths: Floats, so_far: float, onward: Floats, start: int, stop: int) -> None:
    own, steps = lengths[start:stop], onward[start:stop]
    for leaf in range(len(own)):
        length = so_far + steps[leaf]
        own[leaf] = length if length < own[leaf] else own[leaf]
