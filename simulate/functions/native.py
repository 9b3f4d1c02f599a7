"""Piecewise polynomials as machine code, through the LLVM that Numba brings.

Each value is an integer over a denominator that is known in advance. Bounds on the integer decide
how many 64-bit words it gets, so nothing overflows or rounds: BILINEAR* takes one word at n = 1000,
two at n = 10⁶ and three at n = 10⁸.
"""

import math
from collections.abc import Mapping
from fractions import Fraction
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from llvmlite import binding as llvm
from numpy.typing import NDArray

from markov.expressions.nodes import COUNTS, Expr
from markov.expressions.scalars import evaluate
from simulate.functions.calls import Handle

ARGUMENTS = (*COUNTS, *(f"new_{count}" for count in COUNTS))
WORD = 64
MAX_BITS = 1024
PREDICATES = {"lt": "slt", "le": "sle", "eq": "eq"}


class NotPolynomialError(Exception):
    """The expression has a part that integers of a fixed width cannot hold."""


class Native:
    """An expression in counts from 0 to n, compiled. With `real`, it returns doubles."""

    def __init__(self, expression: Expr, n: int, *, real: bool) -> None:
        program = _Program()
        counts = {name: _Value(f"%{name}", 0, n) for name in ARGUMENTS}
        result = program.result(program.formula(expression, counts), real)
        parameters = ", ".join(f"i64 %{name}" for name in ("unused", *ARGUMENTS))
        body = "\n".join(program.lines)
        self._tables = program.tables  # the code holds their addresses
        self._engine = _compile(f"define i64 @f({parameters}) {{\n{body}\nret i64 {result}\n}}")
        self._address: int = self._engine.get_function_address("f")

    def handle(self) -> Handle:
        return self._address, 0

    def check(self) -> None:
        """Integer arithmetic cannot fail."""


def _compile(text: str) -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine(jit=True)
    module = llvm.parse_assembly(text, llvm.create_context())
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=2))
    builder.getModulePassManager().run(module, builder)
    engine = llvm.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    return engine


class _Value(NamedTuple):
    """The fraction `operand / denominator`, where low ≤ operand ≤ high."""

    operand: str
    low: int
    high: int
    denominator: int = 1

    @property
    def width(self) -> int:
        return _width(self.low, self.high)

    @property
    def constant(self) -> Fraction | None:
        return Fraction(self.low, self.denominator) if self.low == self.high else None


def _width(low: int, high: int) -> int:
    bits = max(abs(low), abs(high)).bit_length() + 1
    if bits > MAX_BITS:
        raise NotPolynomialError
    return -(-bits // WORD) * WORD


def _constant(value: Fraction | int) -> _Value:
    return _Value(str(value.numerator), value.numerator, value.numerator, value.denominator)


class _Program:
    """Straight-line LLVM assembly, in which no instruction stands twice."""

    def __init__(self) -> None:
        self.tables: list[NDArray[np.int64]] = []
        self._registers: dict[str, str] = {}

    @property
    def lines(self) -> list[str]:
        return [f"{register} = {text}" for text, register in self._registers.items()]

    def formula(self, expression: Expr, symbols: Mapping[str, _Value]) -> _Value:
        def visit(node: Expr, args: list[_Value]) -> _Value:
            if node.op == "symbol":
                return symbols[node.data]
            if node.op == "payoff":
                return self.formula(node.data, dict(zip(COUNTS, args, strict=False)))
            return _constant(node.data) if node.op == "const" else self._apply(node, args)

        return expression.fold(visit)

    def result(self, value: _Value, real: bool) -> str:
        """Return the operand that holds the 64 bits of the result."""
        if max(value.width, _width(0, value.denominator)) > WORD:
            raise NotPolynomialError
        if not real:
            return self._floor(value).operand
        numerator = self._emit(f"sitofp i64 {value.operand} to double")
        denominator = self._emit(f"sitofp i64 {value.denominator} to double")
        quotient = self._emit(f"fdiv double {numerator}, {denominator}")
        return self._emit(f"bitcast double {quotient} to i64")

    def _apply(self, node: Expr, args: list[_Value]) -> _Value:
        first, last = args[0], args[-1]
        match node.op:
            case "add":
                return self._add(first, last)
            case "sub":
                return self._subtract(first, last)
            case "mul":
                return self._multiply(first, last)
            case "div" if last.constant:
                return self._multiply(first, _constant(1 / last.constant))
            case "pow" if last.constant in range(MAX_BITS):
                return reduce(self._multiply, [first] * int(last.constant or 0), _constant(1))
            case "lt" | "le" | "eq":
                return self._compare(PREDICATES[node.op], first, last)
            case "and" | "or":
                return _Value(self._emit(f"{node.op} i64 {first.operand}, {last.operand}"), 0, 1)
            case "not":
                return self._subtract(_constant(1), first)
            case "where":
                return self._select(*args)
            case "min" | "max":
                return self._extreme(node.op, first, last)
            case "abs":
                return self._extreme("max", first, self._subtract(_constant(0), first))
            case "floor":
                return self._floor(first)
            case "call" if hasattr(node.data.function, "table"):
                return self._look_up(node.data.function.table, args)
        if not node.symbols and isinstance(value := evaluate(node), Fraction):
            return _constant(value)
        raise NotPolynomialError

    def _emit(self, instruction: str) -> str:
        return self._registers.setdefault(instruction, f"%v{len(self._registers)}")

    def _resized(self, value: _Value, width: int) -> str:
        """Cutting off high words is safe for sums and products whose result fits the rest."""
        if value.width == width:
            return value.operand
        cast = "sext" if value.width < width else "trunc"
        return self._emit(f"{cast} i{value.width} {value.operand} to i{width}")

    def _arithmetic(self, op: str, a: _Value, b: _Value, ends: list[int], scale: int) -> _Value:
        low, high = min(ends), max(ends)
        if low == high:
            return _constant(Fraction(low, scale))
        width = _width(low, high)
        operands = f"{self._resized(a, width)}, {self._resized(b, width)}"
        return _Value(self._emit(f"{op} i{width} {operands}"), low, high, scale)

    def _aligned(self, a: _Value, b: _Value) -> tuple[_Value, _Value]:
        common = math.lcm(a.denominator, b.denominator)

        def expanded(value: _Value) -> _Value:
            numerator = value._replace(denominator=1)
            product = self._multiply(numerator, _constant(common // value.denominator))
            return product._replace(denominator=common)

        return expanded(a), expanded(b)

    def _add(self, a: _Value, b: _Value) -> _Value:
        a, b = self._aligned(a, b)
        return self._arithmetic("add", a, b, [a.low + b.low, a.high + b.high], a.denominator)

    def _subtract(self, a: _Value, b: _Value) -> _Value:
        a, b = self._aligned(a, b)
        return self._arithmetic("sub", a, b, [a.low - b.high, a.high - b.low], a.denominator)

    def _multiply(self, a: _Value, b: _Value) -> _Value:
        scale = a.denominator * b.denominator
        for value, other in ((a, b), (b, a)):
            if other.low == other.high == 1:
                return value._replace(denominator=scale)
        corners = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
        return self._arithmetic("mul", a, b, corners, scale)

    def _compare(self, predicate: str, a: _Value, b: _Value) -> _Value:
        a, b = self._aligned(a, b)
        width = max(a.width, b.width)
        operands = f"{self._resized(a, width)}, {self._resized(b, width)}"
        truth = self._emit(f"icmp {predicate} i{width} {operands}")
        return _Value(self._emit(f"zext i1 {truth} to i64"), 0, 1)

    def _select(self, test: _Value, a: _Value, b: _Value, bounds: Any = None) -> _Value:
        a, b = self._aligned(a, b)
        low, high = bounds or (min(a.low, b.low), max(a.high, b.high))
        width = _width(low, high)
        truth = self._emit(f"icmp ne i64 {test.operand}, 0")
        sides = f"i{width} {self._resized(a, width)}, i{width} {self._resized(b, width)}"
        return _Value(self._emit(f"select i1 {truth}, {sides}"), low, high, a.denominator)

    def _extreme(self, op: str, a: _Value, b: _Value) -> _Value:
        a, b = self._aligned(a, b)
        pick, predicate = (min, "sle") if op == "min" else (max, "sge")
        bounds = pick(a.low, b.low), pick(a.high, b.high)
        return self._select(self._compare(predicate, a, b), a, b, bounds)

    def _floor(self, value: _Value) -> _Value:
        scale = value.denominator
        if scale == 1:
            return value
        # Division rounds towards zero, so the numerator is first lifted to be non-negative.
        lowest = value.low // scale
        lifted = self._subtract(value._replace(denominator=1), _constant(lowest * scale))
        if max(lifted.width, _width(0, scale)) > WORD:  # wider division needs a run-time library
            raise NotPolynomialError
        quotient = self._emit(f"udiv i64 {lifted.operand}, {scale}")
        return self._add(_Value(quotient, 0, lifted.high // scale), _constant(lowest))

    def _look_up(self, table: NDArray[Any], counts: list[_Value]) -> _Value:
        place = _constant(0)
        for count, size in zip(counts, table.shape, strict=True):
            if count.denominator > 1 or count.low < 0 or count.high >= size:
                raise NotPolynomialError
            place = self._add(self._multiply(place, _constant(size)), count)
        entries = np.ascontiguousarray(table, dtype=np.int64)
        self.tables.append(entries)
        offset = self._multiply(place, _constant(entries.itemsize))
        address = self._add(offset, _constant(entries.ctypes.data))
        pointer = self._emit(f"inttoptr i64 {address.operand} to i64*")
        loaded = self._emit(f"load i64, i64* {pointer}")
        return _Value(loaded, int(entries.min()), int(entries.max()))
