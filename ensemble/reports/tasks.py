"""A plan as a checklist for a coding agent: the work and what was settled, without its history or its cost."""

from collections.abc import Iterator
from textwrap import indent

from ensemble.reports import markdown, words
from ensemble.reports.markdown import step_files
from ensemble.reports.text import block, inline
from ensemble.results import PlanResult, Step


def report(plan: PlanResult) -> str:
    return markdown.document(_blocks(plan))


def _blocks(plan: PlanResult) -> Iterator[str]:
    yield markdown.alarm(plan)
    yield f"# {'Plan incomplete' if plan.status == 'incomplete' else 'Tasks'}"
    yield markdown.labelled("Goal", plan.task)
    yield block(plan.summary)
    yield from markdown.section("Decisions", plan.settled)
    yield "## Steps"
    yield "\n\n".join(_item(label, step) for label, step in words.working_steps(plan))
    yield from markdown.section("Risks", plan.risks)
    yield from markdown.section("Open questions", plan.questions)


def _item(label: str, step: Step) -> str:
    files = step_files(step)
    check = block(step.verify)
    facts = [
        files and f"Files: {files}",
        inline(", ".join(step.depends_on)) and f"Depends on: {inline(', '.join(step.depends_on))}",
        check and (f"Verify:\n{indent(check, '  ')}" if "\n" in check else f"Verify: {check}"),
        *markdown.cautions(step),
        "Caution: one model proposed this step, and nobody ruled on it." * (step.standing != "confirmed"),
    ]
    body = "\n".join(filter(None, [markdown.detail(step), markdown.bullets(facts)]))
    return f"- [ ] {inline(f'{label}. {step.title}')}\n{indent(body, '  ')}".rstrip()
