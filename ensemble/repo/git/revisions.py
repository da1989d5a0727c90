"""Resolving branch and commit names to commit ids."""

import re
from itertools import chain

from ensemble.common.files import decode
from ensemble.errors import UsageError
from ensemble.repo.git.command import Git, GitError
from ensemble.repo.secrets.mask import mask

_USUAL_DEFAULTS = ("main", "master", "trunk", "develop")
_BRANCH = r"(?!HEAD$|[0-9a-f]{7,}$)\w[\w./-]*"
_MESSAGES = 20
_MESSAGE_CHARS = 2000


def find(git: Git, name: str) -> str | None:
    """Return the id of the commit with this name, or None."""
    suffix = "" if name.startswith(":/") else "^{commit}"  # a search takes all that follows as its pattern
    found = decode(git.run("rev-parse", "--verify", "--quiet", "--end-of-options", name + suffix, ok=(0, 1))).strip()
    return found if re.fullmatch(r"[0-9a-f]{40,64}", found) else None


def resolve(git: Git, name: str) -> str:
    """Return the commit's id or raise UsageError. A branch that only origin has counts too, as in a fresh clone."""
    if ".." in name:
        raise UsageError(f"'{name}' is a range. Name one revision: --base REF reviews all that came after it.")
    if found := find(git, name) or find(git, f"refs/remotes/origin/{name}"):
        return found
    raise UsageError(f"Git knows no commit '{name}'. Check the name, or run `{_fetch(git, name)}`.")


def default_branch(git: Git) -> str:
    remote_default = git.line("symbolic-ref", "--quiet", "--short", "refs/remotes/origin/HEAD")
    usual = filter(None, (*_USUAL_DEFAULTS, git.line("config", "init.defaultBranch")))
    candidates = (each for branch in usual for each in (f"origin/{branch}", _upstream(git, branch), branch))
    for name in chain([remote_default], candidates):
        if name and find(git, name):
            return name
    branches = git.line("for-each-ref", "--count=2", "--format=%(refname:short)", "refs/heads").split()
    if len(branches) == 1 and not git.line("remote"):
        return branches[0]
    raise UsageError(
        "There is no default branch to tell where your work began. "
        f"Pass --base REF or --uncommitted, or run `{_fetch(git, 'main')}`."
    )


def branch_point(git: Git, head: str) -> tuple[str, str]:
    """Return the default branch and the commit where `head` left it. A merge in progress counts as committed."""
    name = default_branch(git)
    base = merge_base(git, name, head)
    if merging := find(git, "MERGE_HEAD"):
        base = git.line("merge-base", resolve(git, name), head, merging)
    return name, base


def head_name(git: Git) -> str:
    branch = git.line("symbolic-ref", "--quiet", "--short", "HEAD")
    return f"branch {branch}" if branch else "HEAD"


def merge_base(git: Git, base_name: str, head: str) -> str:
    """Find where `head` left the base. Remote copies of the base count, so others' pushed work is left out."""
    branch = base_name.removeprefix("origin/")
    copies = [find(git, name) for name in (f"refs/remotes/origin/{branch}", _upstream(git, branch)) if name]
    others = filter(None, copies) if re.fullmatch(_BRANCH, branch) else ()
    if found := git.line("merge-base", head, resolve(git, base_name), *others):
        return found
    if is_shallow(git):
        raise UsageError(f"This shallow clone lacks the history shared with {base_name}. Run `git fetch --unshallow`.")
    raise UsageError(
        f"The change shares no history with {base_name}. Pass the branch that it started from as --base,"
        " or pass --uncommitted."
    )


def parents(git: Git, commit: str) -> list[str]:
    """Read the parents from the commit object, since git hides them for the oldest commit of a shallow clone."""
    header = decode(git.run("cat-file", "commit", commit)).partition("\n\n")[0]
    found: list[str] = re.findall(r"^parent ([0-9a-f]+)$", header, re.MULTILINE)
    if found and is_shallow(git):
        try:
            git.run("cat-file", "-e", found[0])
        except GitError as error:
            raise UsageError(
                f"This shallow clone lacks the parent of {commit[:7]}. Run `git fetch --deepen=1`."
            ) from error
    return found


def empty_tree(git: Git) -> str:
    return git.line("hash-object", "-t", "tree", "--stdin")


def messages(git: Git, base: str | None, head: str) -> list[str]:
    """Return the latest commit messages, masked, oldest first."""
    span = f"{base}..{head}" if base else head
    log = decode(git.run("rev-list", f"--max-count={_MESSAGES}", "--reverse", "--format=%x00%B%x00", span, "--"))
    return [mask(message.strip())[:_MESSAGE_CHARS] for message in log.split("\0")[1::2] if message.strip()]


def _upstream(git: Git, branch: str) -> str:
    """Return the remote branch that a local one tracks, if it has the same name."""
    followed = git.line("for-each-ref", "--count=1", "--format=%(upstream:short)", f"refs/heads/{branch}")
    return followed if followed.endswith(f"/{branch}") else ""


def is_shallow(git: Git) -> bool:
    return git.line("rev-parse", "--is-shallow-repository") == "true"


def _fetch(git: Git, name: str) -> str:
    branch = name.removeprefix("origin/")
    is_branch = re.fullmatch(_BRANCH, branch)
    refspec = f" {branch}:refs/remotes/origin/{branch}" if is_branch else ""
    return f"git fetch{' --unshallow' if is_shallow(git) else ''} origin{refspec}"
