"""`driftlab hitting-time`: the expected time until the target is hit."""

from typing import TYPE_CHECKING, Annotated

import typer

import markov
from driftlab.commands.groups import with_option_groups
from driftlab.commands.model_options import ModelOptions
from driftlab.commands.results import result_cells, result_fields
from driftlab.output import Numeral, Output
from driftlab.terminal import progress_bar

if TYPE_CHECKING:
    from markov.hitting import HittingTime

EXAMPLE = "Example: driftlab hitting-time --n 1000 --alpha 0.56 --beta 0.56"


@with_option_groups
def hitting_time(
    options: ModelOptions,
    output: Output,
    exact: Annotated[bool, typer.Option("--exact", help="Give the value as a fraction.")] = False,
    variance: Annotated[bool, typer.Option("--variance", help="Give Var(T), not E(T).")] = False,
) -> None:
    """The expected number of iterations, or the expected reward, until the target is hit."""
    cases, results = options.cases(), list["HittingTime"]()
    with progress_bar("Solving") as progress:

        def report(done: float, total: float) -> None:
            progress(len(results) + done / max(total, 1), len(cases))

        for case in cases:
            question = (case.source, case.start, case.target, case.reward)
            results.append(markov.hitting_time(*question, variance, exact, report))
            report(0, 1)
    pairs = [(case.labels, result) for case, result in zip(cases, results, strict=True)]
    output.show(
        [{**labels, **result_fields(result), **_fields(result, exact)} for labels, result in pairs],
        table=[{**labels, **result_cells(result), **_cells(result)} for labels, result in pairs],
        text=repr(results[0]) if len(results) == 1 else None,
    )
    output.draw(results[0] if len(results) == 1 else results)


def _fields(result: "HittingTime", exact: bool) -> dict[str, object]:
    hit = result_fields(result.hit)
    fields = {"probability": hit["value"]}
    if result.trap is not None:
        fields["probability_error_bound"] = hit["error_bound"]
        if exact:
            fields["probability_exact"] = hit["exact"]
    return fields | _remarks(result)


def _cells(result: "HittingTime") -> dict[str, object]:
    chance = {} if result.trap is None else {result.hit.quantity: Numeral(result.hit.digits())}
    return chance | _remarks(result)


def _remarks(result: "HittingTime") -> dict[str, object]:
    from markov.hitting import state_text

    remarks: dict[str, object] = {}
    if result.worst_state is not None:
        remarks["worst_start"] = state_text(result.worst_state)
    if result.trap is not None:
        remarks["trap"] = repr(result.trap)
    return remarks
