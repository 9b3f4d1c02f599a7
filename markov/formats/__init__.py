"""Chains in the files of other tools: Storm's DRN, PRISM's explicit files and Matrix Market."""
