import pytest
from click.testing import CliRunner

from ensemble.cli.plan_offer import ask_for_changes
from ensemble.results import Decision, Option, PlanResult

OPTIONS = [Option(summary="Redis"), Option(summary="Memory")]
PLAN = PlanResult(id="abc", questions=["Who?", "When?"], decisions=[Decision(topic="Store", options=OPTIONS, chosen=0)])


@pytest.mark.parametrize(
    ("typed", "asked"),
    [
        ("\n", None),
        ("", None),
        ("q\n\nToday\n", {"wish": "", "answers": {2: "Today"}}),
        ("x\nd\n7\n2\n", {"wish": "", "choose": {1: 2}}),
        ("d\n1\nr\nNo logs\n", {"wish": "No logs"}),
        ("p\nOffline\n", {"wish": "Offline", "replan": True}),
    ],
)
def test_what_is_typed_becomes_a_revision(typed, asked):
    with CliRunner().isolation(input=typed):
        assert ask_for_changes(PLAN) == asked
