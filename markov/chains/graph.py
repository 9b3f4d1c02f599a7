"""What the graph of moves decides by itself: who reaches whom, and which sets are never left."""

import numpy as np
from scipy.sparse import csgraph, csr_array

from markov.chains.chain import Chain
from markov.chains.vectors import Integers, Mask


def reachable(chain: Chain, sources: Mask, stop: Mask | None = None) -> Mask:
    """Return the states that can be visited from `sources`, up to the first one in `stop`."""
    if sources.all():
        return sources
    return _search(adjacency(chain, stop), sources)


def reaching(chain: Chain, goals: Mask, stop: Mask | None = None) -> Mask:
    """Return the states from which a goal can be visited, no later than the first one in `stop`."""
    if goals.all() or not goals.any():
        return goals
    return _search(adjacency(chain, stop).T.tocsr(), goals)


def classes(chain: Chain, stop: Mask | None = None) -> tuple[Integers, Mask]:
    """Return the communicating class of each state, and for each class whether it is closed."""
    graph = adjacency(chain, stop)
    count, labels = csgraph.connected_components(_weighted(graph), connection="strong")
    origins = np.repeat(labels, np.diff(graph.indptr))
    closed = np.ones(count, dtype=bool)
    closed[origins[origins != labels[graph.indices]]] = False
    return labels, closed


def adjacency(chain: Chain, stop: Mask | None = None) -> csr_array:
    """Return the pattern of the moves, without those out of `stop`."""
    bounds, heads = chain.moves.bounds, chain.moves.heads
    if stop is not None and stop.any():
        counts = np.diff(bounds)
        heads = heads[np.repeat(~stop, counts)]
        bounds = np.zeros_like(bounds)
        np.cumsum(counts * ~stop, out=bounds[1:])
    return csr_array((np.ones(len(heads), dtype=bool), heads, bounds), shape=(chain.size,) * 2)


def _search(graph: csr_array, sources: Mask) -> Mask:
    size, starts = len(sources), np.flatnonzero(sources).astype(graph.indices.dtype)
    if len(starts) > 1:  # one more state leads to them all
        heads = np.concatenate([graph.indices, starts])
        bounds = np.append(graph.indptr, graph.indptr[-1:] + len(starts))
        graph = csr_array((np.ones(len(heads), dtype=bool), heads, bounds), shape=(size + 1,) * 2)
    found = np.zeros(size + 1, dtype=bool)
    if len(starts):
        root = size if len(starts) > 1 else int(starts[0])
        found[csgraph.breadth_first_order(_weighted(graph), root, return_predecessors=False)] = True
    return found[:size]


def _weighted(graph: csr_array) -> csr_array:
    """SciPy wants doubles, and sorts the whole matrix if it has to convert them itself."""
    return csr_array((np.ones(graph.nnz), graph.indices, graph.indptr), shape=graph.shape)
