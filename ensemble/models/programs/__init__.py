"""Members that are programs: the prompt goes in on stdin, and the answer comes out on stdout."""

import json
import os
import re
import shutil
from contextlib import AsyncExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from ensemble import limits
from ensemble.common.files import decode
from ensemble.common.processes import Finished, run_process
from ensemble.common.templates import Prompts
from ensemble.errors import ModelError, UsageError
from ensemble.models.calls import Model, ModelCall
from ensemble.models.programs.failures import failure, last_words
from ensemble.models.programs.presets import PRESETS, SERVER, Output, Preset
from ensemble.models.requests import schema_text
from ensemble.tools.grants import READ_ONLY

# Given a key or an endpoint, these programs bill it and not the subscription. The rest would point at the repository.
_WITHHELD = re.compile(r"_(API_KEY|API_BASE|BASE_URL)$|^(ANTHROPIC_AUTH_TOKEN|PWD|OLDPWD)$|^GIT_", re.IGNORECASE)
# Without this, Claude Code would attach any file that the change names after an @.
_ADDED = {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"}
_MODEL_NAME = re.compile(r"\w[\w.:@/\[\]-]*")


def preset_command(model_id: str) -> tuple[str, ...]:
    """The command for `cli/claude`, or for `cli/claude:opus` with a choice of model."""
    name, colon, choice = model_id.partition(":")
    if name not in PRESETS:
        raise UsageError(
            f"Unknown program '{name}'. Choose from {', '.join(PRESETS)}, or give it a `command` under model_settings."
        )
    if colon and not _MODEL_NAME.fullmatch(choice):
        raise UsageError(f"'{choice}' is no name of a model. Write {name}, or {name}:MODEL.")
    return (*PRESETS[name].command, *(("--model", choice) if colon else ()))


def preset_of(model: Model) -> Preset | None:
    """Returns None for a command of the user's own."""
    return next((each for each in PRESETS.values() if model.command[: len(each.command)] == each.command), None)


def installed() -> list[str]:
    """The presets whose programs are on PATH. None is run."""
    return [name for name, preset in PRESETS.items() if _locate(preset.command[0])]


def unavailable(model: Model) -> str | None:
    if _locate(model.command[0]):
        return None
    return f"{model.name} needs the program '{model.command[0]}', which was not found. Install it or put it on PATH."


def _locate(program: str) -> str | None:
    """Finds the program. A bare name never matches a file in the working directory, which is under review."""
    name = os.path.expanduser(program)  # noqa: PTH111  Path would drop a leading ./
    found = shutil.which(name)
    if found and (Path(found).is_absolute() or Path(name).name != name):
        return str(Path(found).absolute())
    return None


async def complete(model: Model, call: ModelCall, prompts: Prompts) -> Output:
    """Runs the program for its answer. There is no timeout here: cancelling ends the program and its children."""
    preset = preset_of(model)
    wanted = () if call.final else call.tools
    tools = [tool for tool in wanted if preset and tool.name in READ_ONLY]
    schema = None
    if call.schema:
        schema = schema_text(call.schema, False) if preset else json.dumps(call.schema.model_json_schema())
    prompt = prompts.render("command", messages=call.messages, schema=schema, tools=tools, server=SERVER)
    async with AsyncExitStack() as stack:
        private = Path(stack.enter_context(TemporaryDirectory(prefix="ensemble-", ignore_cleanup_errors=True)))
        (folder := private / "work").mkdir()
        options = preset.schema_options(schema, private) if preset and schema else []
        if preset and tools:
            from ensemble.models.programs.tool_server import ToolServer  # the MCP SDK is slow to import

            server = ToolServer(tools)
            options += preset.tool_options(await stack.enter_async_context(server.listening(private)), folder)
        output = _read(model, await _run(model, options, folder, prompt), prompt)
    if wanted and not (tools and server.used):
        why = "did not connect to its tools" if tools else "takes no tools"
        output.losses.append(f"{model.name} {why}, so it saw only its prompt.")
    elif lost := [tool.name for tool in wanted if tool not in tools]:
        output.losses.append(f"{model.name} gets only the tools that read, so it had no {', '.join(lost)}.")
    return output


async def _run(model: Model, options: list[str], folder: Path, prompt: str) -> Finished:
    if not (program := _locate(model.command[0])):
        raise ModelError("not_found", str(unavailable(model)))
    try:
        return await run_process(
            [program, *model.command[1:], *options],
            cwd=folder,
            env={name: value for name, value in os.environ.items() if not _WITHHELD.search(name)} | _ADDED,
            stdin=prompt.encode(errors="replace"),
            timeout=None,
            max_output=limits.PROGRAM_OUTPUT_BYTES,
        )
    except OSError as error:
        raise ModelError("not_found", f"Cannot start {program}: {error.strerror}. Check its command.") from error


def _read(model: Model, finished: Finished, prompt: str) -> Output:
    preset, stdout = preset_of(model), decode(finished.stdout)
    try:
        output = (preset and preset.read(stdout)) or Output(stdout)
        output.text = output.text.strip()
    except (TypeError, ValueError, LookupError, AttributeError) as error:
        raise ModelError("malformed", "The program's output is in an unknown format. Update Ensemble.") from error
    if finished.code or output.error:
        raise failure(model, finished, prompt, output.error)
    if len(output.text.encode(errors="replace")) > limits.ANSWER_CHARS:
        raise ModelError("cut_off", f"The program printed over {limits.ANSWER_CHARS:,} bytes. Check its command.")
    if not output.text:
        said = last_words(model, finished, prompt)
        raise ModelError("empty", f"The program printed no answer{said}. Check its command.")
    return output
