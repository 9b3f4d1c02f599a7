"""Numeric options: a value, a list, a range or an expression in n."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from fractions import Fraction
from typing import TYPE_CHECKING

from driftlab_base import InputError

if TYPE_CHECKING:
    from markov import Expr

MAX_RESULTS = 100_000
# What to suggest rounding to, for options that are no whole numbers.
DENOMINATORS = {"--alpha": "n", "--beta": "n"} | dict.fromkeys(
    ("--rate", "--base", "--quantile", "--quantiles"), "1e15"
)

Names = Mapping[str, "Fraction | Expr"]


@contextmanager
def reading(option: str) -> Iterator[None]:
    """Name the option in any error about its value."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{option}: {error}") from None


def split_list(text: str) -> list[str]:
    """Split at the commas that are outside all parentheses."""
    items, depth = [""], 0
    for character in text:
        depth += (character == "(") - (character == ")")
        if character == "," and depth == 0:
            items.append("")
        else:
            items[-1] += character
    return [item.strip() for item in items]


def read_values(text: str, option: str, names: Names) -> "list[Fraction | Expr]":
    """Return the values of "a,b,c" or "first:last:step". Those that use symbols stay formulas.

    >>> [str(value) for value in read_values("1,n:2*n:5", "--k", {"n": Fraction(10)})]
    ['1', '10', '15', '20']
    """
    if re.search(r"\d,0\d", text):
        raise InputError(f"{option} {text} would be a list; write numbers without separators.")
    values: list[Fraction | Expr] = []
    for item in split_list(text):
        parts = [_read_one(part, option, names) for part in item.split(":")]
        values += parts if len(parts) == 1 else _expand_range(parts, f"{option} {item}")
    return values


def read_numbers(text: str, option: str, names: Names) -> list[Fraction]:
    """Like `read_values`, where no name is a symbol."""
    return [Fraction(value) for value in read_values(text, option, names)]  # type: ignore[arg-type]


def _read_one(text: str, option: str, names: Names) -> "Fraction | Expr":
    from markov.expressions.parsing import parse
    from markov.expressions.scalars import evaluate

    with reading(option):
        if (formula := parse(text, names)).symbols:
            return formula
        if isinstance(value := evaluate(formula), Fraction):
            return value
        # Nothing is ever rounded unasked.
        parts = DENOMINATORS.get(option)
        rounded = f"round(({text})*{parts})/{parts}" if parts else f"round({text})"
        raise InputError(
            f"{text} is about {value.str(6, radius=False)}, with no exact fraction; try {rounded}."
        )


def _expand_range(parts: "list[Fraction | Expr]", written: str) -> list[Fraction]:
    numbers = [part for part in parts if isinstance(part, Fraction)]
    if len(numbers) != len(parts) or len(parts) > 3:
        raise InputError(f"{written} is no range; write FIRST:LAST:STEP, as in 100:1000:100.")
    first, last, step = (*numbers, Fraction(1))[:3]
    count = (last - first) // step + 1 if step else 0
    if count < 1:
        raise InputError(f"{written} is empty; write FIRST:LAST:STEP, as in 100:1000:100.")
    if count > MAX_RESULTS:
        raise InputError(f"{written} has more values than the limit of {MAX_RESULTS:,}.")
    return [first + index * step for index in range(count)]
