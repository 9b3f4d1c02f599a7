"""Runs set against the exact chain: ours, or those of someone else's simulator."""
