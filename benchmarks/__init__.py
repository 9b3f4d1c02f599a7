"""Speed and memory of every job, beside its peer. Run `python -m benchmarks --help`."""
