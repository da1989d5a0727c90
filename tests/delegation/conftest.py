import pytest

from tests.support.panel import BEFORE


@pytest.fixture
def agents(repo, server, home):
    """A repository, and a way to add user agents. Each runs on a model of its own name, which costs $1 per million."""
    repo.commit({"cart.py": BEFORE})
    names = ["main", "alpha", "beta"]

    def add(name, *fields, model=None):
        names.append(name)
        (home / "agents").mkdir(exist_ok=True)
        head = "\n".join([f"name: {name}", f"description: Knows about {name}.", f"model: {model or f'openai/{name}'}"])
        (home / "agents" / f"{name}.md").write_text("\n".join(["---", head, *fields, "---", f"You are {name}."]))
        prices = "".join(f"  openai/{each}: {{input_price: 1, output_price: 1}}\n" for each in dict.fromkeys(names))
        panel = "main_model: openai/main\nmodels: [openai/alpha, openai/beta]\n"
        (home / "config.yaml").write_text(f"{panel}model_settings:\n{prices}")

    add("scout")
    add("critic")
    return add
