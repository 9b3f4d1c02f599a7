import json
import signal
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, settings

from driftlab.cli import CRASHED, main

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")

# A job that a shell starts in the background ignores Ctrl-C, which some tests send.
signal.signal(signal.SIGINT, signal.default_int_handler)


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def cli(capsys):
    """Run `driftlab` with the given arguments in this process."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        if stop.value.code == CRASHED:
            raise stop.value.__context__
        return Outcome(stop.value.code, *capsys.readouterr())

    return run
