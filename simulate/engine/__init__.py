"""The kernels that mutate and select bit strings, and the scheduling of their work."""
