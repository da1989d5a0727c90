"""Stable ids for findings, which SARIF viewers use to follow a finding from one review to the next."""

import hashlib
from collections import Counter
from collections.abc import Sequence

from ensemble.repo.secrets.markers import without_tags
from ensemble.results import Finding


def fingerprint(finding: Finding) -> str:
    """A finding's stable id, from its file and quote. Moved lines, indentation and wording do not change it.

    Without a quote, the title stands in. Two findings on the same code share it; `fingerprints` tells them apart.
    """
    anchor = "".join(without_tags(finding.quote).split()) or " ".join(finding.title.casefold().split())
    return hashlib.sha256(f"{finding.file or ''}\0{anchor}".encode(errors="replace")).hexdigest()[:20]


def fingerprints(findings: Sequence[Finding]) -> list[str]:
    """A distinct fingerprint for each finding of a run. Repeats are numbered from the top of the file down."""
    names = [fingerprint(finding) for finding in findings]
    seen: Counter[str] = Counter()
    for index in sorted(range(len(findings)), key=lambda index: findings[index].line or 0):
        seen[name := names[index]] += 1
        if seen[name] > 1:
            names[index] = f"{name}-{seen[name]}"
    return names
