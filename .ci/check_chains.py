"""Check the published answers of the benchmark chains in a folder, in floats and exactly.

Usage: check_chains.py FOLDER, where FOLDER/index.json lists the files and their answers.
"""

import json
import sys
from fractions import Fraction
from pathlib import Path

import markov

TOLERANCE = 1e-10


def check(folder: Path, entry: dict) -> bool:
    """Print one line about an answer, and return whether both arithmetics give it."""
    chain, truth = markov.read_chain(folder / entry["file"]), Fraction(entry["exact"])
    question = (chain, "worst", entry["target_label"], entry["reward_model"])
    rounded, exact = (markov.hitting_time(*question, exact=exact) for exact in (False, True))
    if entry["quantity"] == "reach_probability":
        rounded, exact = rounded.hit, exact.hit
    error = abs(Fraction(rounded.value) - truth)
    right = exact.exact == truth and error <= rounded.error_bound <= TOLERANCE * truth
    print(f"{'ok' if right else 'WRONG':5} {entry['file']}, {entry['formula']}: {rounded}")
    return right


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    entries = json.loads((folder / "index.json").read_text(encoding="utf-8"))
    wrong = [entry for entry in entries if not check(folder, entry)]
    sys.exit(1 if wrong or not entries else 0)
