"""What a finished plan offers on a terminal: answer its questions, overrule a decision, revise it, or accept it."""

from typing import Any

import click

from ensemble.reports import words
from ensemble.reports.text import one_line
from ensemble.results import PlanResult


def ask_for_changes(plan: PlanResult) -> dict[str, Any] | None:
    """The arguments of the next revision, or None if the user accepts the plan."""
    offers = {
        "q": ("answer questions", _answers) if plan.open_questions else None,
        "d": ("overrule", _choice) if plan.decisions else None,
        "r": ("revise", _wish),
        "p": ("ask the panel again", lambda plan: (wish := _wish(plan)) and wish | {"replan": True}),
    }
    open_offers = {key: offer for key, offer in offers.items() if offer}
    if plan.revision:  # again, since the top has scrolled away
        _say("\n" + "\n".join(f"• {one_line(line)}" for line in words.plan_changes(plan)))
    try:
        while True:
            menu = [*(f"{_key(key)} {label}" for key, (label, _) in open_offers.items()), f"{_key('Enter')} accept"]
            _say("\n" + "   ".join(menu))
            if (key := _read("Next").lower()) in ("", "a", "accept"):
                break
            if key not in open_offers:
                _say(f"Type one of {', '.join(open_offers)}, or press Enter.")
            elif changes := open_offers[key][1](plan):
                return {"wish": "", **changes}
    except click.Abort:  # the plan is finished and stored, so Ctrl-C stops nothing
        _say("")
    _say(
        f"Hand it over:  ensemble runs show {plan.id} --format tasks\n"
        f'Have it built: ensemble ask --plan {plan.id} --allow-write "@General carry it out"\n'
        f"Check it:      ensemble review --plan {plan.id}"
    )
    return None


def _answers(plan: PlanResult) -> dict[str, Any]:
    _say("Enter alone keeps what was assumed.")
    answers = {}
    for question in plan.open_questions:
        _say(f"{question.number}. {one_line(question.text)}")
        if answer := _read("Your answer"):
            answers[question.number] = answer
    return {"answers": answers} if answers else {}


def _choice(plan: PlanResult) -> dict[str, Any]:
    topics = [f"{each.topic}: {each.choice or 'open'}" for each in plan.decisions]
    if not (number := 1 if len(topics) == 1 else _pick("Decision", topics)):
        return {}
    decision = plan.decisions[number - 1]
    _say(one_line(decision.topic))
    options = [each.summary + " (chosen)" * (n == decision.chosen) for n, each in enumerate(decision.options)]
    option = _pick("Option", options)
    return {"choose": {number: option}} if option and option - 1 != decision.chosen else {}


def _wish(plan: PlanResult) -> dict[str, Any]:
    return {"wish": wish} if (wish := _read("What should change")) else {}


def _pick(label: str, items: list[str]) -> int:
    """Ask for a number, counted from 1. Enter alone gives 0, which goes back."""
    numbers = [str(number) for number in range(1, len(items) + 1)]
    _say("\n".join(f"{number}. {one_line(item)}" for number, item in zip(numbers, items, strict=True)))
    while (typed := _read(label)) and typed not in numbers:
        _say(f"Type a number from 1 to {len(items)}, or press Enter to go back.")
    return int(typed or 0)


def _key(name: str) -> str:
    return click.style(f"[{name}]", bold=True)


def _read(label: str) -> str:
    return str(click.prompt(label, default="", show_default=False, err=True)).strip()


def _say(text: str) -> None:
    click.echo(text, err=True)
