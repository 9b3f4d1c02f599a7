"""The published results of Alyahya et al., whose source is given in `published/`."""

import csv
from functools import cache
from importlib.resources import files

FIELDS = {
    "table3_best_feff.csv": {"median": "best_f_eff", "mad": "best_f_eff_mad"},
    "table4_abs_error.csv": {"median": "abs_error", "mad": "abs_error_mad"},
    "table5_peak_ratio.csv": {"peak_ratio": "peak_ratio"},
}
NAMES = [f"published_{name}" for columns in FIELDS.values() for name in columns.values()]
PEAK_TOLERANCE = 0.1

# TP4's niche radius exceeds the spacing of its optima, and the maxima printed for TP9 and TP10
# cannot be reached, so these peak ratios cannot be compared with correct ones.
FAULTY_SCORING = ("TP4", "TP9", "TP10")

Key = tuple[str, int, str, str]


@cache
def published() -> dict[Key, dict[str, float | None]]:
    """Return the printed figures for each problem, dimension, algorithm and snapshot."""
    figures: dict[Key, dict[str, float | None]] = {}
    for file, columns in FIELDS.items():
        text = (files(__package__) / "published" / file).read_text(encoding="utf-8")
        for row in csv.DictReader(text.splitlines()):
            key = row["problem"], int(row["d"]), row["algorithm"].lower(), row["snapshot"]
            for column, name in columns.items():
                value = float(row[column]) if row[column] else None
                figures.setdefault(key, {})[f"published_{name}"] = value
    return figures
