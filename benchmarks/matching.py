"""How well `vote` groups findings, and how fast.

    python benchmarks/matching.py FOLDER [--sweep]

FOLDER holds panels.jsonl and neighbours.jsonl; docs/reference/benchmarks.md describes the measures.
"""

import argparse
import json
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, cycle, islice
from pathlib import Path
from statistics import mean

from ensemble.common.files import read_text
from ensemble.matching.grouping import SAME_BUG, group_findings
from ensemble.results import Finding, Source

PANELS = [
    ("claude", "gemini", "copilot"),
    ("augment", "bugbot", "propel"),
    ("qodo", "greptile", "coderabbit"),
    ("claude", "baz", "bugbot"),
    ("gemini", "augment", "greptile"),
]
THRESHOLDS = [step / 100 for step in range(18, 27, 2)]


@dataclass
class Case:
    project: str
    known_bugs: int
    reviews: dict[str, list[tuple[Finding, set[int]]]]
    """Each reviewer's findings, with the known bugs that each matches."""

    def of(self, panel: Sequence[str]) -> tuple[list[Finding], list[set[int]]]:
        labelled = [pair for reviewer in panel for pair in self.reviews.get(reviewer, [])]
        return [finding for finding, _ in labelled], [bugs for _, bugs in labelled]


def load(path: Path) -> list[Case]:
    cases = []
    for row in map(json.loads, filter(str.strip, read_text(path).split("\n"))):
        reviews = {
            name: [
                (Finding(**item, sources=[Source(member=name, index=i)]), set(item["bugs"]))
                for i, item in enumerate(items)
            ]
            for name, items in row["reviews"].items()
        }
        cases.append(Case(row["id"].split("/")[4].split("-")[0], len(row["bugs"]), reviews))
    return cases


def pairs(findings: list[Finding], groups: list[list[int]]) -> list[tuple[int, int, bool]]:
    """Every pair of findings by different reviewers, and whether it was joined."""
    group_of = {index: number for number, group in enumerate(groups) for index in group}
    every = combinations(range(len(findings)), 2)
    return [(a, b, group_of[a] == group_of[b]) for a, b in every if findings[a].members != findings[b].members]


def count_panel(cases: list[Case], panel: Sequence[str], threshold: float) -> Counter[str]:
    counts: Counter[str] = Counter()
    for case in cases:
        findings, bugs = case.of(panel)
        groups = group_findings(findings, threshold)
        for a, b, joined in pairs(findings, groups):
            if bugs[a] and bugs[b]:
                same = bool(bugs[a] & bugs[b])
                counts.update(same=int(same), joined=int(joined), right=int(same and joined))
        hit: set[int] = set()
        for group in groups:
            if len({findings[index].members[0] for index in group}) > 1:
                counts["noise"] += bugs[group[0]] <= hit
                hit |= bugs[group[0]]
        counts.update(hits=len(hit), known=case.known_bugs)
    return counts


def panel_measures(cases: list[Case], panels: Sequence[Sequence[str]], threshold: float = SAME_BUG) -> dict[str, float]:
    counts = [count_panel(cases, panel, threshold) for panel in panels]
    total = sum(counts, Counter[str]())
    return {
        "matching F1": 200 * total["right"] / max(1, total["joined"] + total["same"]),
        "precision": 100 * total["right"] / max(1, total["joined"]),
        "review F1": mean(200 * c["hits"] / (c["hits"] + c["noise"] + c["known"]) for c in counts),
    }


def neighbours_joined(cases: list[Case], threshold: float = SAME_BUG) -> dict[str, float]:
    outcomes = []
    for case in cases:
        findings, _ = case.of(list(case.reviews))
        for a, b, joined in pairs(findings, group_findings(findings, threshold)):
            if findings[a].file == findings[b].file and abs((findings[a].line or 0) - (findings[b].line or 0)) <= 5:
                outcomes.append(joined)
    return {"neighbours joined %": 100 * mean(outcomes)}


def workloads(cases: list[Case], size: int) -> dict[str, list[Finding]]:
    titles = [finding.title for case in cases for finding in case.of(list(case.reviews))[0]]
    shapes: dict[str, list[tuple[str, str | None, int | None]]] = {
        "recorded": [(f"{i} {title}", None, None) for i, title in enumerate(islice(cycle(titles), size))],
        "one file": [(title, "app.py", i // 20) for i, title in enumerate(islice(cycle(titles), size))],
        "all alike": [(f"{i} {max(titles, key=len)}", "app.py", 1) for i in range(size)],
    }
    return {
        name: [
            Finding(title=title, file=file, line=line, sources=[Source(member=str(i % 3), index=i // 3)])
            for i, (title, file, line) in enumerate(rows)
        ]
        for name, rows in shapes.items()
    }


def cpu_seconds(findings: list[Finding]) -> float:
    start = time.process_time()
    group_findings(findings)
    return time.process_time() - start


def show(label: str, measures: dict[str, float], digits: int = 1) -> None:
    print(f"{label:<32}" + "   ".join(f"{name} {value:.{digits}f}" for name, value in measures.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure how vote groups recorded findings.")
    parser.add_argument("folder", type=Path, help="holds panels.jsonl and neighbours.jsonl")
    parser.add_argument("--sweep", action="store_true", help="also try other thresholds and every other panel of three")
    options = parser.parse_args()
    cases, neighbours = load(options.folder / "panels.jsonl"), load(options.folder / "neighbours.jsonl")
    show("five panels", panel_measures(cases, PANELS) | neighbours_joined(neighbours))
    for project in sorted({case.project for case in cases}):
        show(f"  {project}", panel_measures([case for case in cases if case.project == project], PANELS))
    for size in (1_000, 10_000):
        show(f"CPU seconds, {size:,} findings", {name: cpu_seconds(f) for name, f in workloads(cases, size).items()}, 2)
    if options.sweep:
        reviewers = sorted({name for case in cases for name in case.reviews})
        others = [panel for panel in combinations(reviewers, 3) if set(panel) not in map(set, PANELS)]
        show(f"{len(others)} other panels", panel_measures(cases, others))
        for value in THRESHOLDS:
            show(f"threshold {value}", panel_measures(cases, PANELS, value) | neighbours_joined(neighbours, value))


if __name__ == "__main__":
    main()
