"""From a Python function to an expression.

The function is called on symbols. Where it branches (`if`, `max`, `and`), it is called again for
each side. One that cannot be followed becomes an opaque node, which still works numerically.
"""

import math
import numbers
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from driftlab_base import InputError
from markov.expressions.nodes import Expr, as_expr, branch_chooser, symbol, where
from markov.expressions.scalars import evaluate

MAX_PATHS = 256
MAX_BRANCHES_ON_A_PATH = 48
# Stands for each open parameter while a trace is compared with its function.
SAMPLE_PARAMETER = 12


@dataclass(frozen=True)
class Opaque:
    """A function of integers that could not be traced."""

    function: Callable[..., Any]
    name: str
    reason: str

    def __call__(self, *counts: int) -> int | float | Fraction:
        """Return the value as a plain Python number."""
        try:
            value = self.function(*counts)
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"{self._at(counts)} raised {_describe(error)}.") from error
        if isinstance(value, Expr):
            value = evaluate(value)
            return value if isinstance(value, Fraction) else float(value)
        if getattr(value, "shape", None) == ():
            value = value.item()
        if isinstance(value, int | Fraction) or (isinstance(value, float) and math.isfinite(value)):
            return value
        raise InputError(f"{self._at(counts)} is {value!r}, not a finite number.")

    def _at(self, counts: Sequence[int]) -> str:
        return f"{self.name}({', '.join(map(str, counts))})"


def trace(
    function: Callable[..., Any],
    variables: Sequence[str],
    name: str,
    samples: Iterable[Sequence[int]] = (),
    on_numbers: Callable[..., Any] | None = None,
    open_symbols: Collection[str] = (),
) -> Expr:
    """Return `function` as an expression in `variables`, compared with it at the sample points.

    If it cannot be traced, the expression calls `on_numbers`, by default the function itself.
    `open_symbols` are parameters with no value yet, which the function may use.

    >>> trace(lambda i: 1 if i == 0 else max(i, 2.5), ["i"], "f")
    where(i == 0, 1, where(i < 2.5, 2.5, i))
    """
    symbols = [symbol(variable) for variable in variables]
    points = [dict(zip(variables, sample, strict=True)) for sample in samples]
    try:
        formula = _follow_branches(lambda: function(*symbols))
    except Exception as error:  # whatever users' code raises on symbols
        reason = f"on symbols it raises {_describe(error)}"
    else:
        if points and _constants(formula) != _constants(
            _follow_branches(lambda: function(*symbols))
        ):
            raise InputError(f"{name} must give the same value each time: no random numbers.")
        if all(_agrees(formula, on_numbers or function, point, open_symbols) for point in points):
            return formula
        reason = "it treats symbols and numbers differently"
    opaque = Opaque(on_numbers or function, name, reason)
    for point in () if open_symbols else points:
        if opaque(*point.values()) != opaque(*point.values()):
            raise InputError(f"{name} must give the same value each time, and at {point} does not.")
    return Expr("call", *symbols, data=opaque)


def why_opaque(expression: Expr) -> str | None:
    """Say which function in `expression` has no formula, and why, or return None."""
    for node in expression.substitute({}).nodes:
        if node.op == "call":
            return f"{node.data.name} cannot be read as a formula: {node.data.reason}"
    return None


def _follow_branches(call: Callable[[], Any]) -> Expr:
    paths = 0

    def follow(decided: list[bool]) -> Expr:
        """Run with the first branches as decided and the rest taken, then try their other sides."""
        nonlocal paths
        paths += 1
        conditions: list[Expr] = []

        def choose(condition: Expr) -> bool:
            conditions.append(condition)
            if paths > MAX_PATHS or len(conditions) > MAX_BRANCHES_ON_A_PATH:
                raise RecursionError("there are too many branches to follow")
            return decided[len(conditions) - 1] if len(conditions) <= len(decided) else True

        token = branch_chooser.set(choose)
        try:
            formula = as_expr(call())
        finally:
            branch_chooser.reset(token)
        for depth in reversed(range(len(decided), len(conditions))):
            other_side = follow([*decided, *[True] * (depth - len(decided)), False])
            formula = where(conditions[depth], formula, other_side)
        return formula

    return follow([])


def _constants(formula: Expr) -> list[Fraction]:
    return [node.data for node in formula.nodes if node.op == "const"]


def _agrees(
    formula: Expr,
    function: Callable[..., Any],
    point: dict[str, int],
    open_symbols: Collection[str],
) -> bool:
    parameters = dict.fromkeys(open_symbols, SAMPLE_PARAMETER)
    token = branch_chooser.set(lambda condition: evaluate(condition, parameters) != 0)
    try:
        expected, found = function(*point.values()), evaluate(formula, parameters | point)
        if isinstance(expected, Expr):
            expected = evaluate(expected, parameters)
        if isinstance(expected, numbers.Rational) and not hasattr(expected, "dtype"):
            # Close is not enough: under a symbolic power, a Fraction turns itself into a float.
            is_rounded = not isinstance(found, Fraction) and math.isclose(found, expected)
            return is_rounded or found == expected
        # NumPy's integers may have overflowed, and floats may have cancelled: trust the formula.
        return not isinstance(expected, float) or math.isclose(
            found, expected, abs_tol=1e-6, rel_tol=1e-6
        )
    except (ArithmeticError, ValueError, RuntimeWarning):
        return True  # reported, with its place, if this state is ever needed
    finally:
        branch_chooser.reset(token)


def _describe(error: Exception) -> str:
    return f"{type(error).__name__} ({error})"
