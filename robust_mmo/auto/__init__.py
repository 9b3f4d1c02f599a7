"""The default optimiser, which maximises the effective fitness itself.

`strategy` splits f into a sum of parts. `grid` solves a part of one or two coordinates on a model
of it (`surface`), and `race` solves any other by sampling. Both end with fresh evaluations.
"""

from robust_mmo.auto.strategy import search

__all__ = ["search"]
