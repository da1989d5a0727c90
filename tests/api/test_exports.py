import tomllib
from pathlib import Path

import ensemble
from tests.support.panel import MODELS, finding, ids_by_title, script, small_change
from tests.support.plugins import install_entry_points

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_every_export_loads_and_no_package_hides_one():
    assert [name for name in ensemble.__all__ if not hasattr(ensemble, name)] == []
    assert not {path.stem for path in Path(ensemble.__file__).parent.iterdir()} & set(ensemble.__all__)


async def test_files_merge_by_either_twin(repo):
    files = sorted((EXAMPLES / "reviews").iterdir())
    merged = await ensemble.merge("review", files, strategy="vote")
    assert "confirmed" in {each.standing for each in merged.findings}
    again = ensemble.merge_sync("review", files, strategy="vote")
    assert [each.model_copy(update={"since": merged.id}) for each in again.findings] == merged.findings


async def test_the_example_strategy_works_through_its_entry_point(server, repo, tmp_path, monkeypatch):
    project = tomllib.loads((EXAMPLES / "strategy" / "pyproject.toml").read_text())["project"]
    ((group, points),) = project["entry-points"].items()
    install_entry_points(tmp_path, monkeypatch, group, points)
    monkeypatch.syspath_prepend(EXAMPLES / "strategy")

    def dismiss(request):
        groups = ids_by_title(request).values()
        return {"groups": [{"ids": ids, "ruling": "dismissed", "reason": "False."} for ids in groups]}

    small_change(repo)
    script(server, {"findings": [finding()]}, dismiss)
    assert (await ensemble.review(models=MODELS)).exit_code == 0
    result = await ensemble.review(models=MODELS, strategy="second_opinion")
    assert (result.exit_code, [each.standing for each in result.findings]) == (1, ["unconfirmed"])
