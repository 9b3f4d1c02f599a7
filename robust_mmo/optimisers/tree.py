"""A k-d tree that grows one point at a time, for ASA's archive. SciPy's cannot grow."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from robust_mmo.checks import Floats, Ints
from robust_mmo.native import ZERO, helper
from robust_mmo.optimisers.sampling import copy, rank

LEAF = 16

# An inner node has two children, at `link` and `link + 1`, and size -1. A leaf's points are the
# `size` rows from `link` on.
NODE = np.dtype([("split", "f8"), ("axis", "i8"), ("link", "i8"), ("size", "i8")])


class Tree(NamedTuple):
    """Points with integer labels. Every node knows the smallest box around its points."""

    nodes: NDArray[Any]
    boxes: Floats
    points: Floats
    labels: Ints
    splits: Ints
    """How many leaves have been split, in one element."""
    stack: Ints
    """Working space, as is `keys`."""
    keys: Floats


def empty_tree(capacity: int, d: int) -> Tree:
    """Return a tree with room for `capacity` points."""
    leaves = capacity // (LEAF // 2) + 1  # a leaf that has been split is at least half full
    nodes, boxes = np.zeros(2 * leaves, dtype=NODE), np.empty((2 * leaves, d, 2))
    boxes[0] = np.inf, -np.inf
    points, labels = np.empty((leaves * LEAF, d)), np.empty(leaves * LEAF, dtype=np.int64)
    stack, keys = np.empty(leaves + LEAF, dtype=np.int64), np.empty(leaves + LEAF)
    return Tree(nodes, boxes, points, labels, np.zeros(1, dtype=np.int64), stack, keys)


@helper
def insert(tree: Tree, x: Floats, label: int) -> None:
    """Add a point, unless its leaf holds it already."""
    index = ZERO
    while True:
        node = tree.nodes[index]
        _widen(tree.boxes[index], x)
        if node["size"] >= 0:
            break
        index = node["link"] + (x[node["axis"]] >= node["split"])
    end = node["link"] + node["size"]
    for row in range(node["link"], end):
        if tree.points[row, 0] == x[0] and squared_distance(tree.points[row], x) == 0:
            return
    copy(x, tree.points[end])
    tree.labels[end] = label
    node["size"] += 1
    if node["size"] == LEAF:
        _split(tree, index)


@helper
def _split(tree: Tree, index: int) -> None:
    """Halve a full leaf across its longest side."""
    node, box, axis, half = tree.nodes[index], tree.boxes[index], 0, LEAF // 2
    for k in range(len(box)):
        if box[k, 1] - box[k, 0] > box[axis, 1] - box[axis, 0]:
            axis = k
    tree.splits[0] += 1
    old, new, children = node["link"], tree.splits[0] * LEAF, 2 * tree.splits[0] - 1
    for place in range(LEAF):
        tree.keys[place] = tree.points[old + place, axis]
    rank(tree.keys[:LEAF], tree.stack[:LEAF])
    # The points go to the new leaf's rows, highest first, and then the lower half comes back.
    for place in range(LEAF + half):
        moving_back = place >= LEAF
        source = new + place - half if moving_back else old + tree.stack[place]
        target = old + place - LEAF if moving_back else new + place
        copy(tree.points[source], tree.points[target])
        tree.labels[target] = tree.labels[source]
    for child, start in ((children, old), (children + 1, new)):
        tree.nodes[child]["link"], tree.nodes[child]["size"] = start, half
        for k in range(len(box)):
            tree.boxes[child, k, 0], tree.boxes[child, k, 1] = math.inf, -math.inf
        for row in range(start, start + half):
            _widen(tree.boxes[child], tree.points[row])
    node["split"] = tree.points[new + half - 1, axis]
    node["axis"], node["link"], node["size"] = axis, children, -1


@helper
def rows_within(tree: Tree, region: Floats, rows: Ints) -> int:
    """List the rows of the points in `region` and return their number, or -1 if they do not fit."""
    tree.stack[0], depth, count = 0, 1, 0
    while depth > 0:
        depth -= 1
        index = tree.stack[depth]
        node = tree.nodes[index]
        if not _overlap(tree.boxes[index], region):
            continue
        if node["size"] < 0:
            tree.stack[depth], tree.stack[depth + 1] = node["link"], node["link"] + 1
            depth += 2
        for row in range(node["link"], node["link"] + node["size"]):
            if _contains(region, tree.points[row]):
                if count == len(rows):
                    return -1
                rows[count] = row
                count += 1
    return count


@helper
def nearest_within(
    tree: Tree, region: Floats, x: Floats, label: int, least: float
) -> tuple[int, float]:
    """Return the label and squared distance of the point of `region` that is nearest to `x`.

    They are returned as given if no point is nearer than that.
    """
    tree.stack[0], tree.keys[0], depth = 0, 0.0, 1
    while depth > 0:
        depth -= 1
        if tree.keys[depth] >= least:
            continue
        box, gap = tree.boxes[tree.stack[depth]], 0.0
        for k in range(len(x)):
            gap += max(box[k, 0] - x[k], x[k] - box[k, 1], 0.0) ** 2
        if gap >= least or not _overlap(box, region):
            continue
        node = tree.nodes[tree.stack[depth]]
        while node["size"] < 0:
            offset = x[node["axis"]] - node["split"]
            tree.stack[depth], tree.keys[depth] = node["link"] + (offset < 0), offset * offset
            depth += 1
            node = tree.nodes[node["link"] + (offset >= 0)]
        for row in range(node["link"], node["link"] + node["size"]):
            square = squared_distance(tree.points[row], x)
            if square < least and _contains(region, tree.points[row]):
                label, least = tree.labels[row], square
    return label, least


@helper
def squared_distance(a: Floats, b: Floats) -> float:
    """Return the square of the Euclidean distance."""
    square = 0.0
    for k in range(len(a)):
        square += (a[k] - b[k]) ** 2
    return square


@helper
def _widen(box: Floats, x: Floats) -> None:
    for k in range(len(x)):
        box[k, 0], box[k, 1] = min(box[k, 0], x[k]), max(box[k, 1], x[k])


@helper
def _contains(box: Floats, x: Floats) -> bool:
    inside = True
    for k in range(len(x)):
        inside &= (box[k, 0] <= x[k]) & (x[k] <= box[k, 1])
    return inside


@helper
def _overlap(a: Floats, b: Floats) -> bool:
    meet = True
    for k in range(len(a)):
        meet &= (a[k, 0] <= b[k, 1]) & (b[k, 0] <= a[k, 1])
    return meet
