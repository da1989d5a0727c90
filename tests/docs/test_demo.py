import subprocess
import sys
from pathlib import Path

from tests.support.panel import MODELS, finding, script, step

DEMO = Path(__file__).parents[2] / "examples/demo.py"


def test_the_demo_counts_the_tiny_panels_words_and_shows_a_recorded_result(server, home):
    (home / "config.yaml").write_text(f"panels: {{tiny: {MODELS}}}\nstrategy: vote")
    plan, review = {"steps": [step("Nonsense")]}, {"findings": [finding("Nonsense")]}
    script(server, lambda request: review if "findings" in request.schema["properties"] else plan)
    done = subprocess.run([sys.executable, DEMO], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    live, _, recorded = done.stdout.partition("RECORDED")
    assert done.returncode == 0, done.stderr
    assert "findings: 1," in live and "steps: 1." in live and "Nonsense" not in live
    assert "Confirmed (2)" in recorded
