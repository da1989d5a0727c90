import csv
from pathlib import Path

import pytest

from ensemble.agents.registry import load_paths
from ensemble.config import Settings
from tests.support.paths import SHARED

FILES = (SHARED / "agent-files").resolve()


@pytest.mark.skipif(not FILES.is_dir(), reason="needs ../shared/agent-files")
def test_every_real_file_loads_as_labelled(project):
    with (FILES / "expected.tsv").open(encoding="utf-8") as table:
        rows = list(csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE))
    registry = load_paths([FILES / row["path"] for row in rows], project, Settings())

    assert [entry.reason for entry in registry.entries if entry.state == "broken"] == []
    assert registry.skipped == [FILES / row["path"] for row in rows if row["is_agent"] == "no"]
    for row, entry in zip([row for row in rows if row["is_agent"] == "yes"], registry.entries, strict=True):
        agent = entry.agent
        assert agent.name == (Path(row["path"]).stem if row["name"] == "-" else row["name"])
        assert " ".join(agent.description.split())[:40].rstrip() == row["description40"]
        assert (", ".join(agent.models) or "-") == row["model"], row["path"]
        tools = "-" if agent.declared_tools is None else ", ".join(agent.declared_tools) or "[]"
        assert tools == row["tools"], row["path"]
