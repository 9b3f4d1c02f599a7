"""The audit of the RLS-PD paper."""

import proofs_check
from driftlab.commands.audit import finding_fields
from driftlab.plots import plot
from driftlab.report.page import Card, Heading, Picture, Section, Table
from driftlab.report.scale import Scale


def section(scale: Scale, seed: int) -> Section:
    """Compute the section."""
    audit = proofs_check.audit()
    overview = [
        {"id": own.id, "verdict": own.verdict, "claim": own.claim, "evidence": own.evidence}
        for own in audit
    ]
    return Section(
        "The audit of the proofs",
        [
            f"Of the paper's statements and proof steps, as printed: {audit.summary()}. "
            "Proved holds for all parameters, refuted comes with a witness, checked has finite "
            f"evidence only, and assumed is a cited theorem. {audit.caveat}",
            Picture.of(plot(audit), "audit", "What rests on what, and what each fault touches."),
            Table("audit", "Every claim.", overview, list(map(finding_fields, audit)), folded=True),
            Heading("The faults, with their witnesses and repairs"),
            *(Card(f"{fault.id}: {fault.claim}", fault.details()) for fault in audit.faults),
        ],
    )
