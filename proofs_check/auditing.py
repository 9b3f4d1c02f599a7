"""The audit of the RLS-PD paper: a verdict on each claim, and what each fault touches."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from driftlab_base import InputError, Progress, silent
from proofs_check.certificate import Certificate
from proofs_check.decision import point_text
from proofs_check.paper import CLAIMS
from proofs_check.paper.claims import Claim, Outcome, Verdict
from proofs_check.statement import Point

if TYPE_CHECKING:
    import networkx

SOURCE = (
    "Hevia Fajardo, Lehre and Lin, Runtime Analysis of a Co-Evolutionary Algorithm, FOGA 2023, "
    "doi:10.1145/3594805.3607132"
)
CAVEAT = (
    "The text audited is a machine transcription, which may differ from the typeset paper. "
    "αn and βn are taken to be whole numbers."
)
BY_ID = {claim.id: claim for claim in CLAIMS}
STANDS = ("proved", "checked")


@dataclass(frozen=True)
class Repaired:
    """What to say in place of a refuted claim, with its own verdict."""

    claim: str
    verdict: Verdict
    evidence: str
    certificate: Certificate | None


@dataclass(frozen=True, repr=False)
class Finding:
    """The verdict on one claim as printed."""

    id: str
    claim: str
    verdict: Verdict
    evidence: str
    """How the verdict was reached. For `checked`, the range."""
    witness: Point | None
    certificate: Certificate | None
    remark: str
    repair: Repaired | None = None
    transcription: bool = False
    """Whether this is a fault that damage in the transcription may have caused."""
    consequence: str = ""
    """For a fault, whether the statement that it belongs to survives."""
    touches: tuple[str, ...] = ()
    """For a fault, the numbered statements whose printed proofs rest on it."""

    def details(self) -> dict[str, str]:
        """Return what there is to say besides the verdict, under short labels."""
        repair = self.repair
        details = {
            "evidence": self.evidence,
            "witness": self.witness is not None and point_text(self.witness),
            "remark": self.remark,
            "source": self.transcription and "The transcription may be the cause.",
            "repair": repair and f"{repair.claim}  [{repair.verdict}: {repair.evidence}]",
            "so": self.consequence,
            "touches": ", ".join(self.touches),
        }
        return {label: text for label, text in details.items() if isinstance(text, str) and text}

    def __repr__(self) -> str:
        lines = (f"  {label + ':':<10}{text}" for label, text in self.details().items())
        return "\n".join([f"{self.id} {self.verdict}: {self.claim}", *lines])


@dataclass(frozen=True, repr=False)
class Audit:
    """Findings in the paper's order. `audit["4.1-g"]` picks one."""

    findings: Mapping[str, Finding]
    source: str = SOURCE
    caveat: str = CAVEAT

    def __getitem__(self, id: str) -> Finding:
        return self.findings[id]

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.findings.values())

    @property
    def faults(self) -> list[Finding]:
        """The refuted claims."""
        return [finding for finding in self if finding.verdict == "refuted"]

    def summary(self) -> str:
        """Return how many claims have each verdict."""
        counts = Counter(finding.verdict for finding in self)
        return ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())

    def graph(self) -> "networkx.DiGraph[str]":
        """Return the claims, with an edge from each to those that rest on it.

        Each node has a `verdict`, which is None outside this audit, and `exposed`: whether it
        rests on a refuted claim, with no proof on the way that stands by itself.
        `statement` names the numbered statement that it is part of.
        """
        import networkx

        graph = _dependencies().copy()
        unproved = graph.subgraph(set(graph) - {x.id for x in self if x.verdict == "proved"})
        exposed = {id for fault in self.faults for id in networkx.descendants(unproved, fault.id)}
        for id, attributes in graph.nodes.items():
            verdict = self.findings[id].verdict if id in self.findings else None
            attributes.update(verdict=verdict, exposed=id in exposed, statement=_statement(id))
        return graph

    def __repr__(self) -> str:
        return "\n".join([*map(repr, self), f"{self.summary()}. {self.caveat}"])


def audit(ids: Iterable[str] | str | None = None, progress: Progress = silent) -> Audit:
    """Compute the verdicts on some claims of the paper, by default on all.

    >>> audit("2.7-d")["2.7-d"].repair.verdict
    'proved'
    """
    chosen = [_claim(id) for id in ([ids] if isinstance(ids, str) else ids or BY_ID)]
    findings = {}
    for done, claim in enumerate(chosen):
        progress(done, len(chosen))
        findings[claim.id] = _finding(claim)
    return Audit(findings)


def _claim(id: str) -> Claim:
    typed = id.strip().lower().replace("-", "")
    for known, claim in BY_ID.items():
        if known.lower().replace("-", "") == typed:
            return claim
    alike = [known for known in BY_ID if known[:3].lower() == id.strip()[:3].lower()]
    alike = alike or [known for known in BY_ID if _statement(known) == known]
    raise InputError(f"There is no claim {id}; there are {', '.join(alike)}.")


def _finding(claim: Claim) -> Finding:
    outcome = claim.printed.outcome
    found = (outcome.verdict, outcome.evidence, outcome.witness, outcome.certificate)
    common = (claim.id, claim.printed.says, *found, claim.remark)
    if outcome.verdict != "refuted":
        return Finding(*common)
    repair = None
    if claim.repair:
        mended: Outcome = claim.repair.outcome
        repair = Repaired(claim.repair.says, mended.verdict, mended.evidence, mended.certificate)
    resting = _resting_on(claim.id)
    touches = tuple(id for id in BY_ID if id in resting and _statement(id) == id)
    return Finding(*common, repair, claim.transcription, _consequence(claim), touches)


def _consequence(claim: Claim) -> str:
    statement = BY_ID[_statement(claim.id)]
    if (verdict := statement.printed.outcome.verdict) in STANDS:
        return f"{statement.id} survives ({verdict})."
    if statement.repair and (repaired := statement.repair.outcome.verdict) in STANDS:
        return f"{statement.id} survives only as repaired ({repaired})."
    return f"{statement.id} is {verdict}, and has no repair."


def _statement(id: str) -> str:
    """Return the numbered statement that a step belongs to."""
    number = id.partition("-")[0]
    return number if number in BY_ID else id


@cache
def _dependencies() -> "networkx.DiGraph[str]":
    import networkx

    # A remark, and another reading of a statement, are no steps of its proof.
    steps = [id for id in BY_ID if _statement(id) != id and not id.endswith(("-r", "-every"))]
    graph: networkx.DiGraph[str] = networkx.DiGraph()
    graph.add_nodes_from(BY_ID)
    graph.add_edges_from((used, claim.id) for claim in CLAIMS for used in claim.uses)
    graph.add_edges_from((step, _statement(step)) for step in steps)
    return graph


def _resting_on(id: str) -> set[str]:
    import networkx

    return networkx.descendants(_dependencies(), id)
