import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ensemble.repo.diff.comparing import Comparison, compare
from ensemble.repo.diff.filechange import FileChange

FUNCTIONS = {
    "python": "    def {name}(\n        self,\n    ) -> None:\n{body}        return {name}_end\n\n",
    "c": "int {name}(void)\n{{\n#ifdef X\n{body}#endif\n\treturn {name}_end;\n}}\n\n",
    "ruby": "  def {name}\n{body}  rescue\n    {name}_end\n  end\n\n",
}


def changed(old, new):
    file = FileChange("a")
    compare([Comparison(file, old, new)])
    return file


def source(language, length):
    def function(name):
        body = "".join(f"        {name}_step({number})\n" for number in range(length))
        return FUNCTIONS[language].format(name=name, body=body)

    return "class Outer\n" + "".join(map(function, ("first", "middle", "last")))


@pytest.mark.parametrize("edit", ["        other()\n", ""])
@pytest.mark.parametrize("language", FUNCTIONS)
def test_a_changed_function_is_shown_whole_without_its_neighbours(language, edit):
    old = source(language, 120)
    patch = changed(old, old.replace("        middle_step(60)\n", edit)).patch
    assert " middle" in patch.split("\n")[1] and "middle_end" in patch
    assert "first" not in patch and "last" not in patch


def test_a_function_that_is_too_long_keeps_the_usual_context():
    old = source("python", 300)
    assert len(changed(old, old.replace("middle_step(150)", "other()")).lines) == 42


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.dictionaries(st.integers(0, 370), st.sampled_from([[], ["x"], ["        y", "        z"]]), max_size=8))
def test_every_line_keeps_its_number_on_both_sides(edits):
    old = source("python", 120).split("\n")
    new = [line for index, kept in enumerate(old) for line in edits.get(index, [kept])]
    file = changed("\n".join(old), "\n".join(new))
    for side, text in (("old", old), ("new", new)):
        shown = [(number, line.text) for line in file.lines if (number := getattr(line, side))]
        assert shown == [(number, text[number - 1]) for number in sorted(dict(shown))]
    assert len(new) - len(old) == file.added - file.removed
