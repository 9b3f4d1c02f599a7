"""Values that were computed independently, each by its command. Every digit given is meant."""

import json
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import pytest

KNOWN = json.loads((Path(__file__).parents[1] / "known_values.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("entry", KNOWN, ids=[entry["id"] for entry in KNOWN])
def test_known_value(cli, entry):
    words = entry["command"].split()
    (row,) = cli(*words, "--json").rows
    if entry["value"] == "inf":
        assert row["value"] == "inf"
        return
    truth, last_digit = Fraction(entry["value"]), Decimal(entry["value"]).as_tuple().exponent
    value, bound = Fraction(row["value"]), Fraction(row["error_bound"])
    assert abs(value - truth) <= bound + Fraction(10) ** last_digit
    assert bound <= truth / (10**10 if int(words[words.index("--n") + 1]) <= 1000 else 10**6)
    if "exact" in entry:
        assert cli(*words, "--exact", "--json").rows[0]["exact"] == entry["exact"]
