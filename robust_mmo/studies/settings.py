"""Comparing the settings that a study was made with."""

import hashlib
import math
from typing import Any

Settings = dict[str, Any]

# Figures that no run depends on, and that noise or rounding can change.
INCIDENTAL = {
    "category",
    "max_f",
    "optima",
    "distance_original",
    "distance_robust",
    "distance_between",
}


def digest(value: object) -> str:
    """Return a short hash that is the same in every process."""
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def difference(stored: Settings, wanted: Settings) -> str | None:
    """Name the first way in which two studies' settings differ, if there is one."""
    for key in ("runs", "seed", "snapshots"):
        if stored[key] != wanted[key]:
            return f"{key} = {stored[key]}, not {wanted[key]}"
    for key, label in (("problems", instance_label), ("algorithms", lambda own: own["name"])):
        old, new = ({label(own): own for own in side[key]} for side in (stored, wanted))
        if old.keys() != new.keys():
            return f"the {key} {', '.join(old)}"
        for name in old:
            if not agree(old[name], new[name]):
                return f"another definition of {name}"
    return None


def instance_label(problem: Settings) -> str:
    """Return a name such as `TP1 (d = 2)`."""
    return f"{problem['problem']} (d = {problem['d']})"


def agree(a: object, b: object) -> bool:
    """Compare stored values, allowing for another machine's rounding."""
    if isinstance(a, dict) and isinstance(b, dict):
        return all(agree(a[key], b.get(key)) for key in a.keys() - INCIDENTAL)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(agree, a, b))
    if isinstance(a, float) and isinstance(b, float):
        return math.isclose(a, b, rel_tol=1e-9)
    return a == b
