import ensemble
from tests.support.panel import SEATS, finding, ids_by_title, run_cli, run_json, script, small_change

EMPTY = finding("The mean of no prices divides by zero", line=6, quote="total(prices) / len(prices)")
COUNTS = ("raised", "confirmed", "dismissed", "fixed", "alone")


def counts():
    return {each["model"]: [each[name] for name in COUNTS] for each in run_json("runs", "stats")[1]["models"]}


def reviewed(repo, server):
    small_change(repo)
    script(
        server,
        {"alpha": {"findings": [finding(), EMPTY]}, "beta": {"findings": [finding()]}, "gamma": {"findings": []}},
    )
    return run_json("review", *SEATS)[1]


def test_a_finding_counts_once_however_often_it_is_reviewed_or_merged(repo, server):
    reviewed(repo, server)
    expected = {"openai/alpha": [2, 2, 0, 0, 1], "openai/beta": [1, 1, 0, 0, 0], "openai/gamma": [0, 0, 0, 0, 0]}
    assert counts() == expected
    run_cli("review", *SEATS)
    run_cli("runs", "merge", "last", "--strategy=judge")
    assert counts() == expected
    alpha = ensemble.stats_sync().models[0]
    assert (alpha.reviews, [each.title for each in alpha.missed_without]) == (1, [EMPTY["title"]])
    assert "Without openai/alpha, you would have missed 1 confirmed" in run_cli("runs", "stats").stdout


def test_a_dismissal_counts_at_once_and_is_no_loss(repo, server):
    (number,) = (each["number"] for each in reviewed(repo, server)["findings"] if each["title"] == EMPTY["title"])
    assert run_cli("runs", "dismiss", "last", number, "--reason", "Never empty").exit_code == 0
    assert counts()["openai/alpha"] == [2, 2, 1, 0, 1]
    assert ensemble.stats_sync().models[0].missed_without == []


def test_other_projects_count_only_with_all(repo, server, tmp_path):
    reviewed(repo, server)
    assert ensemble.stats_sync(cwd=tmp_path).reviews == 0
    assert ensemble.stats_sync(cwd=tmp_path, all_projects=True).reviews == 1


def test_a_fixed_finding_is_credited_to_those_who_raised_it(repo, server):
    def rule_fixed(request):
        return {
            "groups": [{"ids": ids, "ruling": "fixed", "reason": "Gone."} for ids in ids_by_title(request).values()]
        }

    reviewed(repo, server)
    repo.write({"cart.py": "def total(prices):\n    return sum(prices) + 0\n"})
    script(server, {"findings": []}, rule_fixed)
    assert len(run_json("review", *SEATS)[1]["fixed"]) == 2
    assert (counts()["openai/alpha"], counts()["openai/beta"]) == ([2, 2, 0, 2, 1], [1, 1, 0, 1, 0])
