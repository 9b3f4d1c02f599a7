"""All that a proof rests on: exact polynomial arithmetic, with no solver and no search.

A proof splits the parameter space into cases. In each, either the statement evaluates to true from
the signs that the case fixes, or the case is empty.
"""
