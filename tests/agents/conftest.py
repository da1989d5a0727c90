import pytest

from ensemble.agents.registry import load_agents
from ensemble.common.project import Project
from ensemble.config import load_settings


@pytest.fixture
def project(repo):
    return Project.at(repo.root)


@pytest.fixture
def load(repo, project):
    """Write files into the repository, and load all agents."""

    def load(files=None):
        repo.write(files or {})
        return load_agents(project, load_settings(project))

    return load


@pytest.fixture
def agent_with(load):
    """The agent that a file with this frontmatter makes in one tool's folder."""

    def agent_with(header, tool="claude"):
        return load({f".{tool}/agents/probe.md": f"---\n{header}\n---\nThe prompt.\n"}).entries[0].callable()

    return agent_with


@pytest.fixture
def user_files(home):
    """Write files by their path in the user's home, where ensemble/ is ENSEMBLE_HOME."""

    def write(files):
        for name, text in files.items():
            (home.parent / name).parent.mkdir(parents=True, exist_ok=True)
            (home.parent / name).write_text(text)

    return write
