"""Gives each step of one plan an id that is unique and that `depends_on` can refer to."""

from collections import Counter

from ensemble.results import Step


def identify(steps: list[Step]) -> None:
    written = [step.id or str(number) for number, step in enumerate(steps, 1)]
    unique = max(Counter(written).values(), default=1) == 1
    for number, (step, name) in enumerate(zip(steps, written, strict=True), 1):
        step.id = name if unique else str(number)
    ids = {step.title.lower(): step.id for step in steps}
    ids |= {name.lower(): step.id for name, step in zip(written[::-1], steps[::-1], strict=True)}
    for step, name in zip(steps, written, strict=True):
        meant = {need: ids.get(need.lower()) or ids.get(need.lower().removeprefix("step ")) for need in step.depends_on}
        step.flags += [
            f"It depends on '{need}', which is not in the plan." for need, found in meant.items() if not found
        ]
        step.depends_on = list(dict.fromkeys(found for found in meant.values() if found and found != step.id))
        ids[name.lower()] = step.id  # where numbers start again, the latest is meant
