"""Finite Markov chains: given by a matrix or derived from a model, and their structure."""
