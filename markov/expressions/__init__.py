"""One expression tree for payoffs, targets and potentials, whether traced or parsed.

`nodes` defines it, `tracing` and `parsing` build it, and `scalars` and `arrays` evaluate it.
"""
