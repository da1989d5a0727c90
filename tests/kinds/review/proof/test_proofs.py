import json
import shutil
import subprocess
import sys

import pytest

import ensemble
from tests.support.panel import (
    AFTER,
    BEFORE,
    MODELS,
    SEATS,
    finding,
    ids_by_title,
    run_cli,
    run_json,
    script,
    small_change,
)
from tests.support.proofs import TEST, is_proof, needs_sandbox, prove, reproduction, script_proofs
from tests.support.replies import ToolCall, smallest, status

pytestmark = needs_sandbox


def ruling(standing, severity):
    return lambda request: {
        "groups": [
            {"ids": ids, "ruling": standing, "severity": severity, "reason": "It is fine."}
            for ids in ids_by_title(request).values()
        ]
    }


def test_a_test_that_fails_on_the_change_and_passes_on_the_base_reproduces(repo, server):
    small_change(repo)
    script_proofs(server, reproduction())
    code, report = prove()
    proof = report["findings"][0]["proof"]
    assert (code, proof["status"], proof["passes_on"], proof["test"]) == (1, "reproduced", "base", TEST)
    assert "the total is 2" in proof["output"]
    assert report["usage"]["calls"] == len(server.requests)
    assert repo.git("status", "--short", "--ignored") == " M cart.py\n"
    for form in ("markdown", "terminal", "html", "sarif"):
        shown = run_cli("runs", "show", "--format", form).stdout
        assert all(text in shown for text in ("Reproduced.", "python3 check.py", "the total is 2", "from cart import"))


@pytest.mark.parametrize("by", ["suggestion", "edits"])
def test_a_bug_in_new_code_is_reproduced_by_its_fix(repo, server, by):
    repo.commit({"README": "shop"})
    repo.write({"cart.py": AFTER.replace("\n", "\r\n")})
    edits = [{"file": "cart.py", "old_string": "prices[1:]", "new_string": "prices"}] * (by == "edits")
    suggestion = "    return sum(prices)" * (by == "suggestion")
    found = finding(quote="return sum(prices[1:])", suggestion=suggestion)
    script_proofs(server, reproduction(edits=edits), [found])
    proof = prove()[1]["findings"][0]["proof"]
    assert (proof["status"], proof["passes_on"]) == ("reproduced", "fix")
    assert "+    return sum(prices)\n" in proof["patch"]


@pytest.mark.parametrize(
    ("answer", "why"),
    [
        (reproduction("import cart\n"), "passes on the change"),
        (reproduction("import cart\nassert False\n"), "neither on the base"),
        (reproduction("from cart import old_name\n"), "build or import"),
        (reproduction("import cart\ncart.old_name()\n"), "its own code"),
        (reproduction("import cart\nwhile cart.total([1]) == 0: pass\n"), "time or memory"),
        (reproduction("assert '[1:]' not in open('cart.py').read()\n"), "does not run the code"),
        (reproduction("import cart\nassert '[1:]' not in open(cart.__file__).read()\n"), "comments"),
        (reproduction("import cart\nassert 'old_name' in open(cart.__file__).read()\n"), "comments"),
        (reproduction("import cart, inspect\nassert '[1:]' not in inspect.getsource(cart.total)\n"), "inspects"),
        (reproduction("import os\nassert not os.path.exists('new.txt')\n"), "does not run the code"),
        (reproduction("try:\n from cart import old_name\nexcept Exception:\n exit('Bug')\n"), "same words"),
        (reproduction(command="python3 check.py > /dev/null 2>&1"), "without saying why"),
        (reproduction(path="cart.py"), "not a new file"),
        (reproduction(path="../check.py"), "not a new file"),
        (reproduction(path="cart.py/check.py"), "not a new file"),
        (reproduction(path="x" * 300), "could not be run"),
        ({"reason": "It needs a printer."}, "It needs a printer."),
        (lambda request: smallest(request.schema), "build or import"),
        ("No idea.", "No test was written"),
        (status(401), "No test was written"),
    ],
)
def test_what_proves_nothing_says_so_and_the_finding_stands(repo, server, monkeypatch, answer, why):
    repo.commit({"cart.py": BEFORE + "old_name = lambda: 1\n"})
    repo.write({"cart.py": AFTER, "new.txt": "new\n"})
    monkeypatch.setenv("ENSEMBLE_PROOF_TIMEOUT", "2" if why == "time or memory" else "60")
    script_proofs(server, answer)
    code, report = prove()
    (found,) = report["findings"]
    assert (code, report["status"], found["standing"], found["proof"]["reproduced"]) == (
        1,
        "complete",
        "confirmed",
        False,
    )
    assert why in found["proof"]["reason"]
    assert "Not reproduced." in run_cli("runs", "show", "--format", "markdown").stdout


def test_what_the_model_does_in_its_scratch_copy_does_not_count(repo, server):
    repo.commit({"cart.py": BEFORE})
    repo.write({"cart.py": BEFORE + "# A remark.\n"})
    sabotage = ToolCall("bash", {"command": "echo 'total = len' >> cart.py; tail -1 cart.py"})
    script_proofs(server, lambda request: reproduction() if request.tool_results else sabotage)
    assert prove()[1]["findings"][0]["proof"]["reason"] == "The test passes on the change."
    assert "total = len" in server.requests[-1].tool_results[0]
    assert "len\n" not in (repo.root / "cart.py").read_text()


def test_the_model_can_try_its_test_on_the_base(repo, server):
    small_change(repo)
    command = "python3 -c 'from cart import total; print(total([1, 2]))'"
    calls = [ToolCall("bash", {"command": command, "old": old}) for old in (False, True)]
    script_proofs(server, lambda request: [*calls, reproduction()][len(request.tool_results)])
    assert prove()[1]["findings"][0]["proof"]["reproduced"]
    assert [result.split()[0] for result in server.requests[-1].tool_results] == ["2", "3"]
    assert "with `old` on the code before the change" in server.requests[-1].text


def test_a_long_patch_is_cut_around_the_finding(repo, server):
    repo.commit({"cart.py": BEFORE})
    repo.write({"cart.py": "".join(f"LIMIT_{n} = {n}\n" for n in range(1500)) + AFTER})
    script_proofs(server, reproduction())
    prove()
    patch = server.requests[-1].text.partition("What the change did to cart.py (only the part around the finding)")[2]
    assert finding()["quote"].strip() in patch and "LIMIT_1499" in patch and "LIMIT_0" not in patch


def test_an_exception_from_the_project_is_a_failure(repo, server):
    repo.commit({"cart.py": BEFORE})
    repo.write({"cart.py": AFTER.replace("\n", "\n    None.strip()\n", 1)})
    script_proofs(server, reproduction())
    proof = prove()[1]["findings"][0]["proof"]
    assert proof["reproduced"] and "AttributeError" in proof["output"]


def test_the_model_learns_why_its_first_test_did_not_count(repo, server):
    small_change(repo)
    script_proofs(server, lambda r: reproduction(TEST if "No module named 'shop'" in r.text else "import shop\n"))
    assert prove()[1]["findings"][0]["proof"]["reproduced"]


def test_the_copy_runs_and_not_an_editable_install_of_the_checkout(repo, server):
    repo.commit({"lib/cart.py": BEFORE, ".gitignore": ".venv\n"})
    repo.write({"lib/cart.py": AFTER})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", ".venv"], check=True)
    (packages,) = repo.root.glob(".venv/lib/*/site-packages")
    (packages / "shop.pth").write_text(str(repo.root / "lib"))
    (packages / "dependency.py").write_text("")
    script_proofs(server, reproduction("import dependency\n" + TEST), [finding(file="lib/cart.py")])
    assert prove()[1]["findings"][0]["proof"]["reproduced"] == (sys.platform == "linux")


@pytest.mark.skipif(not shutil.which("node"), reason="Node.js is not installed")
@pytest.mark.parametrize(
    ("after", "reproduced"),
    [
        ("export const one = () => 2;", True),
        ("export const one = () => ;", False),
        ("export const two = () => 2;", False),
        ("export const one = () => 1; throw new Error('no');", False),
    ],
)
def test_javascript(repo, server, after, reproduced):
    repo.commit({"one.mjs": "export const one = () => 1;\n"})
    repo.write({"one.mjs": after})
    test = "import assert from 'node:assert';\nimport {one} from './one.mjs';\nassert.equal(one(), 1);\n"
    answer = reproduction(test, "check.mjs", command="node --test check.mjs")
    script_proofs(server, answer, [finding(file="one.mjs", line=1, quote=after)])
    assert prove()[1]["findings"][0]["proof"]["reproduced"] == reproduced


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
@pytest.mark.parametrize(("after", "reproduced"), [("return 2;", True), ("return two;", False)])
def test_c(repo, server, after, reproduced):
    repo.commit({"one.c": "int one(void) { return 1; }\n"})
    repo.write({"one.c": f"int one(void) {{ {after} }}\n"})
    test = "#include <assert.h>\nint one(void);\nint main(void) { assert(one() == 1); }\n"
    answer = reproduction(test, "check.c", command="cc check.c one.c && ./a.out")
    script_proofs(server, answer, [finding(file="one.c", line=1, quote=after)])
    assert prove()[1]["findings"][0]["proof"]["reproduced"] == reproduced


@pytest.mark.parametrize("said", [("dismissed", "high"), ("confirmed", "low")])
def test_no_model_clears_what_is_reproduced(repo, server, said):
    small_change(repo)
    script_proofs(server, reproduction(), arbiter=ruling(*said))
    for code, report in (prove(), run_json("runs", "merge", "last", "--fresh")):
        (found,) = report["findings"]
        assert (code, found["standing"], found["severity"], found["proof"]["reproduced"]) == (
            1,
            "confirmed",
            "high",
            True,
        )


def test_the_user_may_dismiss_what_is_reproduced(repo, server):
    small_change(repo)
    script_proofs(server, reproduction())
    prove()
    run_cli("runs", "dismiss", "last", "1")
    assert (run_json("runs", "merge", "last")[0], prove()[0]) == (0, 0)


def test_only_what_would_block_is_tried_and_only_when_asked(repo, server):
    small_change(repo)
    script_proofs(server, reproduction())
    assert ensemble.review_sync(models=MODELS).findings[0].proof is None
    script_proofs(server, reproduction(), [finding(severity="low")])
    assert ensemble.review_sync(models=MODELS, prove=True, fresh=True).findings[0].proof is None
    assert not any(map(is_proof, server.requests))


def test_a_project_cannot_turn_it_on(repo, server):
    repo.commit({".ensemble/config.yaml": "prove: true\n"})
    small_change(repo)
    assert (run_cli("review", *SEATS).exit_code, server.requests) == (2, [])


def test_a_merged_file_cannot_bring_a_proof(repo, server):
    small_change(repo)
    script_proofs(server, reproduction())
    repo.write({"theirs.json": json.dumps(prove()[1])})
    assert run_json("merge", "review", "theirs.json", "--strategy", "vote")[1]["findings"][0]["proof"] is None


def test_without_a_sandbox_it_needs_allow_shell(repo, server, monkeypatch):
    small_change(repo)
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name: None if name in ("bwrap", "sandbox-exec") else which(name))
    script_proofs(server, reproduction())
    refused = run_cli("review", "--prove", *SEATS)
    assert (refused.exit_code, server.requests) == (2, [])
    assert "--allow-shell" in refused.stderr
    report = prove("--allow-shell")[1]
    assert report["findings"][0]["proof"]["reproduced"]
    assert any("no sandbox" in note for note in report["notes"])


@pytest.mark.parametrize("said", [("dismissed", "high"), ("confirmed", "low"), ("fixed", "high")])
@pytest.mark.parametrize("raised_again", [True, False])
def test_a_later_review_keeps_what_is_reproduced(repo, server, said, raised_again):
    small_change(repo)
    script_proofs(server, reproduction())
    prove()
    repo.write({"cart.py": AFTER + "LIMIT = 3\n"})
    script(server, {"findings": [finding()] * raised_again}, ruling(*said))
    code, report = run_json("review", *SEATS)
    first = report["findings"][0]
    assert (code, first["number"], first["severity"], first["proof"]["reproduced"]) == (1, 1, "high", True)


@pytest.mark.parametrize(("text", "code"), [(AFTER.replace("[1:]", "[2:]"), 1), (BEFORE + "LIMIT = 3\n", 0)])
def test_the_test_decides_whether_it_is_fixed(repo, server, text, code):
    small_change(repo)
    script_proofs(server, reproduction())
    prove()
    repo.write({"cart.py": text})
    script(server, {"findings": []}, ruling("fixed", "high"))
    status, report = prove()
    assert (status, len(report["findings"]), len(report["fixed"])) == (code, code, 1 - code)
