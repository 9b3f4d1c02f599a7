"""The certificate file: JSON, described in docs/drift-proofs.md."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from flint import fmpq

from driftlab_base import InputError
from markov.expressions import parsing
from markov.expressions.nodes import COUNTS, Expr, symbol
from markov.numbers import fraction_text, to_fraction
from proofs_check.certificate import Certificate, Rule, accepts
from proofs_check.kernel.case import Definition, InvalidProofError
from proofs_check.kernel.proof import Define, Empty, Proof, Split
from proofs_check.kernel.ring import MAX_DEGREE, MAX_TERMS, Fact, Polynomial, Ratio, Ring
from proofs_check.statement import DRIFT, MEAN, Statement, Walk, is_operator, require_small

FORMAT, VERSION = "driftlab certificate", 1
# A subexpression past either of these gets a name, to keep each text within the parser's limits.
LONG_TEXT, DEEP_TEXT = 400, 15

Json = Any
OPERATORS = {operator.name: operator for operator in (MEAN, DRIFT)}


def write(certificate: Certificate) -> str:
    """Return the file's text."""
    statement, walk, names = certificate.statement, certificate.statement.walk, _Namer()
    claim: Json = {"definitions": names.definitions}
    if walk:
        claim["model"] = {
            "n": names.text(walk.n),
            "counts": list(walk.counts),
            "acceptance": names.text(walk.acceptance),
            "assumptions": names.texts(walk.assumptions),
            "integers": names.texts(walk.integers),
        }
    claim |= {
        "integers": names.texts(statement.integers),
        "given": names.texts(statement.given),
        "goal": names.text(statement.goal),
    }
    moves = [
        {
            "accepted": names.text(rule.accepted),
            "proof": _write_proof(rule.proof, walk.rewriting(index, rule.accepted).formula().ring),
        }
        if rule and walk
        else None
        for index, rule in enumerate(certificate.rules)
    ]
    ring = statement.written_out(accepts(walk, certificate.rules)).formula().ring
    document = {
        "format": FORMAT,
        "version": VERSION,
        "statement": claim,
        "example": {name: fraction_text(value) for name, value in certificate.example.items()},
        "moves": moves,
        "proof": _write_proof(certificate.proof, ring),
    }
    document["sha256"] = digest(document)
    # People read the statement, so it alone is laid out.
    lines = (
        f'"{key}": {json.dumps(value, indent=2 if key == "statement" else None)}'
        for key, value in document.items()
    )
    return "{\n" + ",\n".join(lines) + "\n}\n"


def parse(content: str | bytes, name: str) -> Json:
    """Return the document in a file, refusing any but a certificate of this version."""
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is no certificate, because it is not JSON: {error}.") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f'{name} is no certificate, because it lacks "format": "{FORMAT}".')
    if (version := document.get("version")) != VERSION:
        raise InputError(
            f"{name} has format version {version!r}, and this driftlab reads {VERSION}."
        )
    return document


def digest(document: Json) -> str:
    """Return a checksum of all the rest, whatever the layout."""
    content = {key: value for key, value in document.items() if key != "sha256"}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def check_digest(document: Json) -> None:
    """Reject even an edit that leaves the proof correct. Soundness does not rest on this."""
    if document.get("sha256") != digest(document):
        raise InvalidProofError("the file was changed after it was written")


def read(document: Json) -> Certificate:
    """Return the certificate in a document, not yet checked."""
    try:
        return _read(document)
    except InputError:
        raise
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        raise InvalidProofError(
            f"the file is malformed ({type(error).__name__}: {error})"
        ) from None


def describe(document: Json) -> str:
    """Write out the statement of a document that `read` accepts."""
    claim = document["statement"]
    model = claim.get("model", {})
    lines = [("claim", claim["goal"]), ("given", ", ".join(claim["given"]))]
    whole = [*model.get("integers", []), *claim["integers"]]
    if model:
        lines += [
            ("model", f"flip one bit; {', '.join(model['counts'])} from 0 to {model['n']}"),
            ("accepts", model["acceptance"]),
            ("assuming", ", ".join([f"{model['n']} >= 1", *model["assumptions"]])),
        ]
        whole = [model["n"], *model["counts"], *whole]
    lines.append(("integers", ", ".join(whole)))
    for name, kind, body, at in _definitions(claim):
        if kind == "payoff":
            body = f"{body} at ({', '.join(at)})"
        lines.append((name, f"{kind}({body})" if kind in OPERATORS else body))
    return "\n".join(f"  {label:<10}{body}" for label, body in lines if body)


def _definitions(claim: Json) -> Iterator[tuple[str, str, str, Json]]:
    """Yield the name, kind, text and arguments of each, in the order of their final numbers."""
    for name in sorted(claim["definitions"], key=lambda name: int(re.sub(r"\D", "", name))):
        definition = claim["definitions"][name]
        (kind,) = definition.keys() - {"at"}
        yield name, kind, definition[kind], definition.get("at")


class _Namer:
    """Writes expressions as text, naming the parts that the parser has no syntax or room for."""

    def __init__(self) -> None:
        self.definitions: dict[str, Json] = {}

    def texts(self, expressions: Iterable[Expr]) -> list[str]:
        return [self.text(expression) for expression in expressions]

    def text(self, expression: Expr) -> str:
        for name in expression.symbols:
            reserved = {*parsing.SPELLINGS, *parsing.FUNCTIONS, "and", "or", "not"}
            if name in reserved or name.startswith("_") or not re.fullmatch(r"[^\W\d]\w*", name):
                raise InputError(f"A certificate cannot hold a symbol called {name!r}; rename it.")
        return repr(expression.fold(self._visit)[0])

    def _visit(self, node: Expr, args: list[tuple[Expr, int]]) -> tuple[Expr, int]:
        parts = [part for part, _ in args]
        if node.op == "payoff":
            formula = self._name("g", {"is": self.text(node.data)})
            return self._name("g", {"payoff": repr(formula), "at": list(map(repr, parts))}), 0
        if is_operator(node):
            return self._name(node.data.name, {node.data.name: repr(parts[0])}), 0
        short = Expr(node.op, *parts, data=node.data)
        depth = 1 + max((depth for _, depth in args), default=0)
        if depth > DEEP_TEXT or len(repr(short)) > LONG_TEXT:
            return self._name("part", {"is": repr(short)}), 0
        return short, depth

    def _name(self, stem: str, definition: Json) -> Expr:
        names = (name for name, known in self.definitions.items() if known == definition)
        name = next(names, f"_{stem}{len(self.definitions) + 1}")
        self.definitions[name] = definition
        return symbol(name)


def _read(document: Json) -> Certificate:
    claim = document["statement"]
    names: dict[str, Expr] = {}

    def expression(text: str) -> Expr:
        require_small(parsed := parsing.parse(text, names, free_names=True))
        return parsed

    def expressions(texts: Json) -> tuple[Expr, ...]:
        return tuple(map(expression, _list(texts)))

    for name, kind, body, at in _definitions(claim):
        value = expression(body)
        if not name.startswith("_") or any(x.startswith("_") for x in value.symbols):
            raise ValueError(f"{name} is no name for a definition, or uses a later one")
        if kind == "payoff":
            if any(node.op in ("payoff", "call") for node in value.nodes):
                raise ValueError("a payoff is defined by another")
            value = Expr("payoff", *expressions(at), data=value)
        elif kind != "is":
            value = Expr("call", value, data=OPERATORS[kind])
        names[name] = value
    walk = None
    if model := claim.get("model"):
        if (counts := tuple(model["counts"])) not in (COUNTS[:1], COUNTS):
            raise ValueError("the counts are i, or i and j")
        walk = Walk(
            expression(model["n"]),
            counts,
            expression(model["acceptance"]),
            expressions(model["assumptions"]),
            expressions(model["integers"]),
        )
    statement = Statement(
        expression(claim["goal"]), expressions(claim["given"]), expressions(claim["integers"]), walk
    )
    rules: list[Rule | None] = []
    for index, move in enumerate(document["moves"]):
        if move is None or walk is None:
            rules.append(None)
        else:
            ring = walk.rewriting(index, accepted := expression(move["accepted"])).formula().ring
            rules.append(Rule(accepted, _read_proof(move["proof"], ring)))
    ring = statement.written_out(accepts(walk, rules)).formula().ring
    example = {name: to_fraction(_number(text)) for name, text in document["example"].items()}
    return Certificate(statement, example, rules, _read_proof(document["proof"], ring))


def _write_proof(proof: Proof, ring: Ring) -> Json:
    match proof:
        case Split(Fact(polynomial, strict), holds, fails):
            return {
                "positive" if strict else "nonnegative": _write_polynomial(polynomial, ring),
                "then": _write_proof(holds, ring),
                "else": _write_proof(fails, ring),
            }
        case Define(Definition(function, arguments), then):
            written = [[_write_polynomial(part, ring) for part in ratio] for ratio in arguments]
            return {"define": function, "of": written, "then": _write_proof(then, ring)}
        case Empty(terms):
            return {"contradiction": [[str(weight), *numbers] for weight, numbers in terms]}
    return proof


def _read_proof(step: Json, ring: Ring) -> Proof:
    match step:
        case "evaluation" | "z3":
            return step  # type: ignore[no-any-return]
        case {"positive": given} | {"nonnegative": given}:
            fact = Fact(_read_polynomial(given, ring), "positive" in step)
            return Split(fact, _read_proof(step["then"], ring), _read_proof(step["else"], ring))
        case {"define": "sqrt" | "floor" | "exp" | "log" | "pow" as function, "of": [_, *_] as of}:
            ratios = tuple(Ratio(*(_read_polynomial(part, ring) for part in pair)) for pair in of)
            return Define(Definition(function, ratios), _read_proof(step["then"], ring))
        case {"contradiction": terms}:
            if any(type(number) is not int for _, *numbers in terms for number in numbers):
                raise TypeError("facts are cited by number")
            return Empty(tuple((_number(weight), tuple(numbers)) for weight, *numbers in terms))
    raise ValueError("a step is of no known kind")


def _write_polynomial(polynomial: Polynomial, ring: Ring) -> dict[str, str]:
    def monomial(powers: Iterable[int]) -> str:
        used = ((name, power) for name, power in zip(ring.names, powers, strict=True) if power)
        return " ".join(name if power == 1 else f"{name}^{power}" for name, power in used) or "1"

    return {monomial(powers): str(coefficient) for powers, coefficient in polynomial.terms()}


def _read_polynomial(terms: dict[str, str], ring: Ring) -> Polynomial:
    total = 0 * ring.one
    for monomial, coefficient in terms.items():
        powers = [0] * len(ring.names)
        for factor in monomial.split() if monomial != "1" else ():
            name, _, power = factor.partition("^")
            if name not in ring.names:
                raise InvalidProofError(f"the proof speaks of {name}, and the statement does not")
            powers[ring.names.index(name)] += int(power or 1)
        if min(powers) < 0 or sum(powers) > 2 * MAX_DEGREE or len(terms) > MAX_TERMS:
            raise ValueError("a polynomial is beyond the limits")
        total += ring.context.term(_number(coefficient), powers)
    return total


def _number(text: str) -> fmpq:
    if not re.fullmatch(r"-?[0-9]+(/[1-9][0-9]*)?", text):
        raise ValueError(f"{text!r} is no fraction")
    return fmpq(text)


def _list(value: Json) -> list[str]:
    if not isinstance(value, list):
        raise TypeError("a list is needed")
    return value
