"""A model is a problem, a mutation and an acceptance rule. All else is derived from these."""
