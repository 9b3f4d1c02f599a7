"""How much the report computes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Scale:
    """The sizes of everything that --quick reduces."""

    n: int = 1000
    horizon: int = 100_000
    largest_n: int = 4**10
    largest_whole_chain: int = 4**5
    study_runs: int = 30
    study_problems: tuple[str, ...] | None = None
    study_dims: tuple[int, ...] | None = None


FULL = Scale()
QUICK = Scale(
    n=400,
    horizon=20_000,
    largest_n=4**7,
    largest_whole_chain=4**4,
    study_runs=2,
    study_problems=("TP1", "TP3", "TP6", "TP8"),
    study_dims=(2,),
)


def reductions(scale: Scale) -> list[str]:
    """Say in what ways `scale` is less than the full report."""
    notes = []
    if (scale.n, scale.horizon) != (FULL.n, FULL.horizon):
        notes.append(
            f"Figures 1 and 2 go up to n = {scale.n} and {scale.horizon:,} steps, "
            f"not n = {FULL.n} and {FULL.horizon:,}."
        )
    if scale.largest_n != FULL.largest_n:
        notes.append(
            f"The theorems are followed to n = {scale.largest_n:,}, not {FULL.largest_n:,}, and to "
            f"{scale.largest_whole_chain}, not {FULL.largest_whole_chain}, where the whole chain "
            "is needed."
        )
    if scale.study_problems is not None:
        notes.append(
            f"The robust study has {scale.study_runs} runs, not {FULL.study_runs}, on "
            f"{', '.join(scale.study_problems)} in up to {max(scale.study_dims or [10])} "
            "dimensions, not on all 21 instances."
        )
    return notes
