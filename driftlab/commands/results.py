"""Results of `markov` as rows."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from driftlab.output import Numeral, Output, Row

if TYPE_CHECKING:
    from markov import Result


def result_fields(result: "Result") -> dict[str, object]:
    """Return what programs get: numbers, or strings where no double holds the value."""
    from markov.numbers import fraction_text

    fields: dict[str, object] = {"quantity": result.quantity}
    if result.fits_float:
        fields |= {"value": result.value, "error_bound": result.error_bound}
    else:
        fields |= {
            "value": Numeral(result.digits(17)),
            "error_bound": Numeral(result.bound_digits(17)),
        }
    if result.exact is not None:
        fields["exact"] = Numeral(fraction_text(result.exact))
    return fields | {"method": result.method}


def result_cells(result: "Result") -> dict[str, object]:
    """Return what people get: only the digits that the bound justifies."""
    from markov.numbers import fraction_text

    cells: dict[str, object] = {result.quantity: Numeral(result.digits())}
    if result.exact is not None:
        return cells | {"exact": Numeral(fraction_text(result.exact))}
    return cells | {"error bound": Numeral(result.bound_digits())}


def show_results(output: Output, labels: Sequence[Row], results: "Sequence[Result]") -> None:
    """Print one result as a sentence, and several as a table."""
    pairs = list(zip(labels, results, strict=True))
    output.show(
        [{**label, **result_fields(result)} for label, result in pairs],
        table=[{**label, **result_cells(result)} for label, result in pairs],
        text=repr(results[0]) if len(results) == 1 else None,
    )
