"""Chains in the files of other tools."""
