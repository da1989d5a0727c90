"""Members that are programs: the prompt goes in on stdin, and the answer comes out on stdout."""

import json
import os
import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from ensemble import limits
from ensemble.common.files import decode
from ensemble.common.processes import Finished, run_process
from ensemble.common.templates import Prompts
from ensemble.errors import Cause, ModelError
from ensemble.models.calls import Model, ModelCall
from ensemble.models.failures import one_line

# The prompt is untrusted, so each preset takes the program's own tools away as far as its flags allow.
PRESETS: dict[str, tuple[str, ...]] = {
    # Hooks and plugins come from the settings files. Not --bare, which also skips the subscription's login.
    "cli/claude": (
        "claude", "--print", "--tools", "", "--strict-mcp-config", "--no-session-persistence",
        "--setting-sources", "", "--settings", '{"disableAllHooks":true}',
    ),
    # Apps and plugins come with the account, not the config, and act outside the sandbox.
    "cli/codex": (
        "codex", "exec", "--sandbox", "read-only", "--skip-git-repo-check", "--ephemeral", "--ignore-user-config",
        "-c", "features.shell_tool=false", "-c", "web_search=disabled",
        "-c", "features.apps=false", "-c", "features.plugins=false", "-c", "features.hooks=false", "-",
    ),
    # Not its plan mode: with no terminal, that approves its own plan and carries it out.
    "cli/gemini": (
        "gemini", "--approval-mode", "default", "--skip-trust",
        "--policy", str(Path(__file__).with_name("gemini-policy.toml")),
    ),
}  # fmt: skip
# Given a key or an endpoint, these programs bill it and not the subscription. The rest would point at the repository.
_WITHHELD = re.compile(r"_(API_KEY|API_BASE|BASE_URL)$|^(ANTHROPIC_AUTH_TOKEN|PWD|OLDPWD)$|^GIT_", re.IGNORECASE)
# Without this, Claude Code would attach any file that the change names after an @.
_ADDED = {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"}
_SIGNS: dict[Cause, tuple[str, str]] = {
    "quota": (r"(usage|rate) limit|limit reached|hit your.{0,20}limit|quota", "Wait until the plan's limit resets"),
    "auth": (r"\b(log(ged)?|sign(ed)?).?in\b|authenticat|unauthorized|auth method", "Run it once by hand to sign in"),
    "context_overflow": (r"(prompt|input) is too long|context (window|length)", "Lower this member's context_window"),
}


def unavailable(model: Model) -> str | None:
    if locate(model):
        return None
    return f"{model.name} needs the program '{model.command[0]}', which was not found. Install it or put it on PATH."


def locate(model: Model) -> str | None:
    """Finds the program. A bare name never matches a file in the working directory, which is under review."""
    name = os.path.expanduser(model.command[0])  # noqa: PTH111  Path would drop a leading ./
    found = shutil.which(name)
    if found and (Path(found).is_absolute() or Path(name).name != name):
        return str(Path(found).absolute())
    return None


async def complete(model: Model, call: ModelCall, prompts: Prompts) -> str:
    """Runs the program for its answer. There is no timeout here: cancelling ends the program and its children."""
    schema = json.dumps(call.schema.model_json_schema(), ensure_ascii=False) if call.schema else None
    finished = await _run(model, prompts.render("command", messages=call.messages, schema=schema))
    if finished.code != 0:
        raise _failure(model, finished)
    # `cut` may also mean a long log on stderr, which does no harm.
    if finished.cut and len(finished.stdout) >= limits.ANSWER_CHARS:
        raise ModelError("cut_off", f"The program printed over {limits.ANSWER_CHARS:,} bytes. Check its command.")
    if not (answer := decode(finished.stdout).strip()):
        raise ModelError("empty", f"The program printed no answer{_last_words(model, finished)}. Check its command.")
    return answer


async def _run(model: Model, prompt: str) -> Finished:
    if not (program := locate(model)):
        raise ModelError("not_found", str(unavailable(model)))
    try:
        with TemporaryDirectory(prefix="ensemble-", ignore_cleanup_errors=True) as folder:
            return await run_process(
                [program, *model.command[1:]],
                cwd=Path(folder),
                env={name: value for name, value in os.environ.items() if not _WITHHELD.search(name)} | _ADDED,
                stdin=prompt.encode(errors="replace"),
                timeout=None,
                max_output=limits.ANSWER_CHARS,
            )
    except OSError as error:
        raise ModelError("not_found", f"Cannot start {program}: {error.strerror}. Check its command.") from error


def _failure(model: Model, finished: Finished) -> ModelError:
    said = _last_words(model, finished)
    told = f"The program exited with status {finished.code}{said}"
    for cause, (sign, advice) in _SIGNS.items():
        if re.search(sign, said, re.IGNORECASE):
            return ModelError(cause, f"{told}. {advice}.")
    return ModelError("server", f"{told}. Run its command by hand to see why.")


def _last_words(model: Model, finished: Finished) -> str:
    """Quotes only the last line of each stream, because some programs first log the whole prompt."""
    ends = (decode(stream).strip().rpartition("\n")[2] for stream in (finished.stderr, finished.stdout))
    said = "; ".join(one_line(end, model) for end in ends if end)
    return f" ({said})" if said else ""
