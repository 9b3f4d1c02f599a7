"""The report on both papers."""

from benchmarks.jobs import Job

JOBS = [Job("reproduce --quick", command="reproduce --quick --out {tmp}", within=10)]
