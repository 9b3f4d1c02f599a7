"""Certificates, and their check: exact arithmetic, with no solver and no search."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Literal, NamedTuple

from driftlab_base import InputError
from driftlab_base.files import replacing
from markov.expressions.nodes import Expr
from proofs_check.kernel.case import InvalidProofError
from proofs_check.kernel.proof import Empty, Proof, replay
from proofs_check.statement import Point, Statement, Walk


class Rule(NamedTuple):
    """A simple condition for one move to be accepted, with the proof that it is the model's."""

    accepted: Expr
    proof: Proof


@dataclass(frozen=True, eq=False, repr=False)
class Certificate:
    """All that is needed to check a statement."""

    statement: Statement
    example: Point
    """A point that meets the hypotheses, which shows that the statement is not empty."""
    rules: Sequence[Rule | None]
    """For each move of the statement's walk. None stands for the model's own formula."""
    proof: Proof

    def __repr__(self) -> str:
        return f"<certificate that {self.statement.goal}>"

    def to_json(self) -> str:
        """Return the text of a certificate file."""
        from proofs_check.storage import write

        return write(self)

    def save(self, file: str | PathLike[str]) -> None:
        """Write a file that `verify` checks."""
        with replacing(file) as stream:
            stream.write(self.to_json())


@dataclass(frozen=True)
class Verification:
    """The outcome of checking a certificate."""

    verdict: Literal["proved", "rejected", "unknown"]
    """`unknown` means that all is correct, but that some cases rest on z3's word."""
    reason: str
    statement: str = ""
    """What the certificate claims, as the verifier read it."""

    def __repr__(self) -> str:
        return f"{self.verdict}: {self.reason}\n{self.statement}".rstrip()


def accepts(walk: Walk | None, rules: Sequence[Rule | None]) -> list[Expr]:
    """Return the simplest known formula for the acceptance of each move."""
    own = walk.accepts if walk else []
    return [rule.accepted if rule else raw for rule, raw in zip(rules, own, strict=True)]


def count_ends(statement: Statement, proof: Proof) -> Counter[str]:
    """Check a proof of a written-out statement, and count how its cases end."""
    ends = replay(statement.formula(), proof)
    return Counter("contradiction" if isinstance(end, Empty) else str(end) for end in ends)


def verify(certificate: Certificate | str | PathLike[str]) -> Verification:
    """Check a certificate, or the file that holds one.

    The transition probabilities and the drift are derived afresh from the payoff and the
    acceptance rule that the certificate states.
    """
    from proofs_check import storage

    if isinstance(certificate, Certificate):
        document = storage.parse(certificate.to_json(), "The certificate")
    else:
        document = storage.parse(Path(certificate).read_bytes(), str(certificate))
    try:
        ends = _check(storage.read(document))
        storage.check_digest(document)
    except (InvalidProofError, InputError) as error:
        return Verification("rejected", str(error).rstrip("."))
    statement = storage.describe(document)
    if ends["z3"]:
        reason = f"{ends['z3']} of {ends.total()} cases have no certificate; only z3 settled them"
        return Verification("unknown", reason, statement)
    cases = f"all {ends.total()} cases check" if ends.total() > 1 else "its one case checks"
    return Verification("proved", f"{cases} in exact arithmetic", statement)


def _check(certificate: Certificate) -> Counter[str]:
    statement, rules = certificate.statement, certificate.rules
    ends = count_ends(statement.written_out(accepts(statement.walk, rules)), certificate.proof)
    for index, rule in enumerate(rules):
        if rule and statement.walk:
            ends += count_ends(statement.walk.rewriting(index, rule.accepted), rule.proof)
    if ends["open"]:
        raise InvalidProofError("a case is left open")
    if not statement.admits(certificate.example):
        raise InvalidProofError("the example does not meet the hypotheses")
    return ends
