"""The tables of a robust study, laid out as in the paper: one column for each algorithm."""

import math
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Any

from driftlab.output import Numeral, Row

if TYPE_CHECKING:
    from robust_mmo import Study

MEDIAN = "median ± median absolute deviation; * beats all others (rank-sum tests, Holm, 5%)"

# Each table's field in `Study.rows`, and its title.
TABLES = {
    "3": ("best_f_eff", f"Table 3. Best true f_eff: {MEDIAN}"),
    "4": ("abs_error", f"Table 4. Absolute error of the estimates: {MEDIAN}"),
    "5": ("peak_ratio", "Table 5. Mean peak ratio at ε = {peak_ratio_tolerance:g}"),
    "f1": ("f1", "Mean F1 at ε = {f1_tolerance:g}"),
    "first": ("first_f_eff", f"True f_eff of the mode ranked first: {MEDIAN}"),
}


@dataclass(frozen=True)
class Table:
    """Rows for `text_table`, `latex_table` or `write_csv`, under a title."""

    title: str
    rows: list[Row]


def result_table(rows: list[dict[str, Any]], name: str) -> Table:
    """Lay out one measure of `Study.rows`, with each published figure in brackets after ours."""
    field, title = TABLES[name]
    lines: list[Row] = []
    for (problem, d, snapshot), group in groupby(
        rows, lambda row: (row["problem"], row["d"], row["snapshot"])
    ):
        cells = {_column(row["algorithm"]): _cell(row, field) for row in group}
        lines.append({"problem": problem, "d": d, "snapshot": snapshot} | cells)
    if any(row.get(f"published_{field}") is not None for row in rows):
        title += "; the paper's figure is in brackets"
    return Table(title.format_map(rows[0]) + ".", lines)


def summary_table(study: "Study", tolerance: float | None = None) -> Table:
    """Lay out the means over all instances."""
    rows = study.summary(tolerance)
    title = f"Means over the instances: F1 at ε = {tolerance or 1e-3:g}, peak ratio at ε = {tolerance or 0.1:g}."
    columns = {"f1": "F1", "peak_ratio": "peak ratio"}
    if any(row["comparable_instances"] for row in rows):
        columns |= {"comparable_peak_ratio": "comparable", "published_peak_ratio": "paper"}
        title += (
            " The last two columns leave out TP4, TP9 and TP10, whose printed scoring is faulty."
        )
    return Table(
        title,
        [
            {key: row[key] for key in ("snapshot", "algorithm", "instances")}
            | {
                label: None if row[key] is None else Numeral(f"{row[key]:.3f}")
                for key, label in columns.items()
            }
            for row in rows
        ],
    )


def problem_table(problems: list[dict[str, Any]]) -> Table:
    """Lay out the rows of `Problem.row` or `Study.problem_rows`."""
    labels = {
        "budget": "MaxEval",
        "niche_radius": "radius",
        "max_f": "max f",
        "max_f_eff": "max f_eff",
        "optima": "O",
        "robust_optima": "R",
    }
    distances = {
        "distance_original": "O to O",
        "distance_robust": "R to R",
        "distance_between": "O to R",
    }
    return Table(
        "Tables 1 and 2. The problems, their numbers of original (O) and robust (R) optima, and "
        "the least distances between them.",
        [
            {"problem": row["problem"], "d": row["d"]}
            | {label: row[key] for key, label in labels.items()}
            | {
                label: None if row[key] is None else Numeral(f"{row[key]:.4f}")
                for key, label in distances.items()
            }
            | {"category": row["category"]}
            for row in problems
        ],
    )


def _column(algorithm: str) -> str:
    """Keep an algorithm's name from taking the place of a row's heading."""
    return f"{algorithm} " if algorithm in ("problem", "d", "snapshot") else algorithm


def _cell(row: dict[str, Any], field: str) -> Numeral:
    value, deviation = row[field], row.get(f"{field}_mad")
    if value is None:
        return Numeral("")
    # Two decimals, as in the paper, unless they would hide a user's small numbers.
    decimals = 2 if deviation is None or _on_paper_scale(row) else _decimals(row["best_f_eff"])
    text = "*" * row.get(f"{field}_wins", False) + f"{value:z.{decimals}f}"
    if deviation is not None:
        text += f" ± {deviation:.{decimals}f}"
    if (published := row.get(f"published_{field}")) is not None:
        text += f" ({published:z.2f})"
    return Numeral(text)


def _on_paper_scale(row: dict[str, Any]) -> bool:
    return row["published_best_f_eff_mad"] is not None or row["published_peak_ratio"] is not None


def _decimals(size: float) -> int:
    return min(max(2, 2 - math.floor(math.log10(abs(size) or 1))), 12)
