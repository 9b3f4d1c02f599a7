"""Linear systems of a chain, solved with error bounds or exactly. See docs/solvers.md."""
