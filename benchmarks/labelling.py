"""How well `ensemble bench` matches findings to known bugs without a model, against recorded labels.

    python benchmarks/labelling.py FILE...

Each FILE holds recorded reviews; docs/reference/benchmarks.md describes the format.
The shipped suite is always measured.
"""

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ensemble.bench.benchmark import SUITE
from ensemble.bench.cases import Case, read_changes
from ensemble.bench.grading import label_findings
from ensemble.bench.recorded import read_recorded


def agreement(cases: Sequence[Case]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for case in cases:
        findings = [finding for answer in (case.answers or {}).values() for finding in answer.findings]
        for finding, said in zip(findings, label_findings(case.bugs, findings), strict=True):
            meant = case.labels[finding.sources[0]]
            counts.update(findings=1, agreed=int(said == meant), said=len(said), meant=len(meant))
            counts.update(right=len(said & meant))
            # Without its own bug on the list, a true finding stands for one that nobody knew of.
            if meant and (others := [bug for index, bug in enumerate(case.bugs) if index not in meant]):
                counts.update(strangers=1, mistaken=len(label_findings(others, [finding])[0]))
    return counts


def show(name: str, c: Counter[str]) -> None:
    print(
        f"{name}: {c['agreed']} of {c['findings']} findings agree, precision {c['right'] / (c['said'] or 1):.1%},"
        f" recall {c['right'] / (c['meant'] or 1):.1%}; with its own bug removed, a finding is taken for another"
        f" in {c['mistaken']} of {c['strangers']}"
    )


def main() -> None:
    placed = {case.id: case.bugs for case in read_changes(SUITE / "cases.yaml")}
    show("suite", agreement([replace(case, bugs=placed[case.id]) for case in read_recorded(SUITE / "answers.jsonl")]))
    for file in map(Path, sys.argv[1:]):
        show(file.name, agreement(read_recorded(file)))


if __name__ == "__main__":
    main()
