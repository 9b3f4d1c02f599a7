import subprocess
import sys

# Blocking the signal's exception stands in for a compiled call that never returns to Python.
DEAF_MODEL = """
import os, signal, time

def model(n):
    signal.signal(signal.SIGINT, lambda *_: None)
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(600)
"""


def test_ctrl_c_ends_a_command_that_cannot_raise(tmp_path):
    (tmp_path / "deaf.py").write_text(DEAF_MODEL)
    command = ["-m", "driftlab", "hitting-time", "--n", "4", "--model", "deaf.py:model"]
    ended = subprocess.run(
        [sys.executable, *command], cwd=tmp_path, capture_output=True, timeout=120
    )
    assert (ended.returncode, ended.stderr) == (130, b"")
