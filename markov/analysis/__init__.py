"""What a chain knows besides its mean hitting time: distributions, occupation, regret, drift."""
