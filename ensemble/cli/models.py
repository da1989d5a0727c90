"""`ensemble models`."""

from pathlib import Path
from typing import Any

import click

from ensemble.cli.options import listing_format
from ensemble.cli.output import aligned, echo_json
from ensemble.common.project import Project
from ensemble.config import Settings, load_settings, shipped_panels
from ensemble.errors import UsageError
from ensemble.models.catalogue import resolve_model, unavailable
from ensemble.models.facts import rows
from ensemble.models.keys import variable
from ensemble.models.panels import choose_panel, panels
from ensemble.reports.text import one_line, plain


@click.command("models")
@click.argument("words", nargs=-1)
@listing_format
def command(words: tuple[str, ...], form: str) -> None:
    """List models and panels, with price, window and whether a key is set.

    With WORDS, search all the models that litellm knows.
    """
    settings = load_settings(Project.at(Path.cwd()))
    models = [_facts(name, settings) for name in _names(words, settings)]
    if words and not models:
        raise UsageError(f"No model's id holds '{' '.join(words)}'. Try fewer words; -m takes any litellm id.")
    try:
        choice = choose_panel(settings)
        chosen, note = [model.name for model in choice.models], choice.note
    except UsageError as error:
        chosen, note = [], str(error)
    if form == "json":
        echo_json({"models": models, "panels": panels(settings), "chosen": chosen, "note": note})
        return
    heading, *lines = aligned([("MODEL", "$/M IN", "$/M OUT", "WINDOW", "STATE"), *map(_row, models)])
    click.echo("\n".join([click.style(heading, bold=True), *lines]))
    if not words:
        click.secho("\nPANELS", bold=True)
        for name, members in panels(settings).items():
            click.echo(f"{one_line(name):<9} {one_line(', '.join(members))}")
        click.echo("\n" + plain(note or f"Panel: {', '.join(chosen)}."))


def _names(words: tuple[str, ...], settings: Settings) -> list[str]:
    own = [*settings.models, *filter(None, [settings.main_model, settings.arbiter]), *settings.model_settings]
    seats = [name for members in panels(settings).values() for name in members]
    vendors = [name for members in shipped_panels()["vendors"].values() for name in members]
    names = dict.fromkeys([*own, *sorted([*seats, *vendors, *(rows() if words else ())])])
    return [name for name in names if all(word.lower() in name.lower() for word in words)]


def _facts(name: str, settings: Settings) -> dict[str, Any]:
    try:
        model = resolve_model(name, settings)
    except UsageError as error:
        unknown = dict.fromkeys(("id", "input_price", "output_price", "context_window", "key_variable", "key_set"))
        return {"name": name, **unknown, "available": False, "reason": str(error)}
    reason = unavailable(model)
    return {
        "name": name,
        "id": model.id,
        "input_price": model.input_price,
        "output_price": model.output_price,
        "context_window": model.context_window,
        "key_variable": model.api_key_env,
        "key_set": bool(variable(model.api_key_env)) if model.api_key_env else None,
        "available": reason is None,
        "reason": reason,
    }


def _row(facts: dict[str, Any]) -> tuple[str, ...]:
    prices = ("unknown" if facts[key] is None else f"{facts[key]:.2f}" for key in ("input_price", "output_price"))
    if facts["key_set"] is False and facts["key_variable"] in facts["reason"]:
        state = f"{facts['key_variable']} is not set"
    else:
        state = facts["reason"] or (f"{facts['key_variable']} is set" if facts["key_set"] else "no key variable needed")
    return facts["name"], *prices, f"{facts['context_window']:,}" if facts["context_window"] else "unknown", state
