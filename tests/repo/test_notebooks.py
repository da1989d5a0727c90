import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ensemble.kinds.review.patches import Replacement, replaced
from ensemble.repo.change.change import Target, load_change
from ensemble.repo.diff.parser import parse_diff
from ensemble.repo.notebooks import shown_text, source_lines
from ensemble.repo.snapshot import working_tree
from ensemble.tools.grants import READ_ONLY
from tests.support.panel import SEATS, finding, run_json, script
from tests.support.toolset import hands

PLOT = "iVBORw0KGgo" * 30_000
BUG = 'mean = total / len(rows["price"][1:])'


def cell(source, kind="code", outputs=(), **metadata):
    lines = source.splitlines(keepends=True) if isinstance(source, str) else source
    return {"cell_type": kind, "execution_count": 1, "metadata": metadata, "outputs": list(outputs), "source": lines}


def output(data):
    return {"data": data, "metadata": {}, "output_type": "display_data"}


def notebook(*cells, indent=1, **metadata):
    return json.dumps({"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}, indent=indent) + "\n"


def sales(last_line, run=1):
    plot = output({"image/png": f"{PLOT}{run}", "text/plain": ["<Figure>\n"] * run})
    return notebook(cell("# Sales", "markdown"), cell("plot(rows)", outputs=[plot]), cell(f"total = 1\n{last_line}"))


def line_of(text, word):
    return next(number for number, line in enumerate(text.split("\n"), 1) if word in line)


@pytest.mark.parametrize("way", ["files", "applied diff", "diff to apply"])
def test_one_edited_line_is_sent_without_the_plots_and_found_at_its_real_line(repo, server, way):
    repo.commit({"sales.ipynb": sales("mean = 0")})
    repo.write({"sales.ipynb": (after := sales(BUG, run=3))})
    diff = repo.git("diff") + "\n"
    if way == "diff to apply":
        repo.git("checkout", ".")
    script(server, {"findings": [finding(file="sales.ipynb", quote=BUG, suggestion="mean = 1")]})
    _, result = run_json("review", *SEATS, *([] if way == "files" else ["--diff", "-"]), stdin=diff)
    assert all("iVBOR" not in request.text and BUG in request.text for request in server.requests)
    (found,) = result["findings"]
    assert (found["line"], found["flags"]) == (line_of(after, "mean = total"), [])
    assert not found["suggestion"]  # applied as it is, it would break the JSON


def test_a_diff_without_its_notebook_loses_only_the_plots(repo):
    repo.commit({"sales.ipynb": sales("mean = 0")})
    repo.write({"sales.ipynb": sales(BUG, run=2)})
    diff = repo.git("diff") + "\n"
    (repo.root / "sales.ipynb").unlink()
    change = load_change(repo.root, Target(diff=diff.encode()))
    change.close()
    assert "iVBOR" not in change.files[0].patch and "mean = total" in change.files[0].patch


def test_new_outputs_alone_are_skipped(repo, server):
    repo.commit({"sales.ipynb": sales(BUG)})
    repo.write({"sales.ipynb": sales(BUG, run=2)})
    status, result = run_json("review", *SEATS)
    assert (status, result["verdict"], server.requests) == (0, "skipped", [])


def test_the_patch_keeps_the_real_numbers_across_cells(repo):
    repo.commit({"a.ipynb": notebook(cell("a = 1"), cell("b = 1"), cell("c = 1"))})
    repo.write({"a.ipynb": (after := notebook(cell("a = 2"), cell("new()"), cell("b = 1\nb += 1")))})
    change = load_change(repo.root, Target())
    change.close()
    (file,) = change.files
    assert parse_diff(f"--- a/a\n+++ b/a\n{file.patch}".encode())[0].lines == file.lines
    added = {line.text: line.new for line in file.lines if line.mark == "+"}
    assert all(added[code] == line_of(after, code) for code in ("a = 2", "new()", "b += 1"))


async def test_the_tools_read_and_search_the_source(repo):
    repo.commit({"sales.ipynb": (text := sales(BUG))})
    number = line_of(text, "mean = total")
    async with hands(repo.root, READ_ONLY) as call:
        answers = [await call("read", path="sales.ipynb"), await call("git", command="show", rev="HEAD")]
        assert f"{number}\t{BUG}" in answers[0] and BUG in answers[1]
        assert not any("iVBOR" in answer for answer in answers)
        assert f"sales.ipynb:{number}:" in await call("grep", pattern='rows."price"')
        assert "sales.ipynb" not in await call("grep", pattern="Figure")
    async with hands(repo.root) as call:
        assert '"cell_type"' in await call("read", path="sales.ipynb")


@pytest.mark.parametrize(
    "text",
    [
        notebook(cell(["ev", "il", "()"])),
        notebook(cell("# fine\revil()")),
        notebook(cell("# %% [markdown]\nevil()")),
        notebook(cell("evil()", "raw")),
        notebook(cell("evil()", "markdown")),
        notebook(cell("x") | {"source": "%env API_TOKEN=Zx81kQp0Lm3Vb7Ty\nevil()"}),
        notebook(cell("x"), cell("evil()"), indent=None),
        notebook(cell("x", hook="evil()")),
        notebook(cell("x"), kernelspec={"argv": ["evil()"]}),
        notebook(cell("x") | {"input": "evil()"}),
        notebook(cell("x", outputs=[output({"application/javascript": "evil()"})])),
        notebook(cell("x", outputs=[output({"text/html": ["<scr", "ipt>evil()</script>"]})])),
        notebook(cell("evil()")).replace("evil", "\\u0065vil"),
        notebook(cell("x")).replace('"source"', '"source": ["evil()"], "source"'),
        notebook(cell("x")) + "evil()",
        json.dumps({"worksheets": [{"cells": [{"input": "evil()"}]}]}),
    ],
)
def test_no_code_hides(text):
    assert "evil()" in shown_text("a.ipynb", text.encode())


def test_a_secret_in_a_cell_is_masked():
    text = notebook(cell("x") | {"source": 'import db\npassword = "Zx81kQp0Lm3Vb7Ty"\n'})
    assert "Zx81" not in shown_text("a.ipynb", text.encode())


@given(st.lists(st.lists(st.text('ab"\\\n{}[],:é ', max_size=6), max_size=4), max_size=3))
def test_the_source_is_shown_whole(sources):
    shown = source_lines("a.ipynb", notebook(*map(cell, sources)))
    expected = [line for source in sources for line in ["# %% [code]", *"".join(source).splitlines()]]
    assert [line for lines in shown.values() for line in lines.split(" ␤ ")] == expected


def test_a_fix_leaves_a_valid_notebook(repo):
    repo.commit({"sales.ipynb": sales(BUG)})
    edit = Replacement(file="sales.ipynb", old_string=BUG, new_string='n = len(rows["price"])\nmean = total / n')
    fixed = json.loads(replaced([edit], working_tree(repo.root))["sales.ipynb"])
    assert "".join(fixed["cells"][2]["source"]) == f"total = 1\n{edit.new_string}"
