"""What `--dry-run` prints."""

from ensemble.common.wording import count, money
from ensemble.reports import data
from ensemble.reports.text import plain
from ensemble.results import Preview


def render_preview(preview: Preview, format: str) -> str:
    if format == "json":
        return data.dumps(preview.model_dump())
    if preview.runs:
        total = f"All together: {count(preview.estimate.calls, 'call')}, cost {money(preview.estimate.cost)}.\n"
        return "\n".join([*(render_preview(run, format) for run in preview.runs), total])
    sections = [f"--- System prompt ---\n{preview.system}"] if preview.system else []
    sections += [f"--- Prompt {number} ---\n{each.prompt}" for number, each in enumerate(preview.slices, 1)]
    sections += [f"--- Added for seat {number} ---\n{text}" for number, text in enumerate(preview.emphases, 1)]
    estimate = preview.estimate
    label = "Estimate, without what is cached" if preview.slices else "Estimate"
    summary = [
        "--- Dry run: no model was called ---",
        *preview.notes,
        f"{preview.agent}, with {', '.join(preview.models) or 'no model'}, merged by {preview.strategy}.",
        *(
            f"Slice {number}, about {each.tokens:,} tokens: {', '.join(each.files)}"
            for number, each in enumerate(preview.slices, 1)
            if each.files
        ),
        *(f"Skipped {skipped.file}: {skipped.reason}" for skipped in preview.skipped),
        f"{label}: {count(estimate.calls, 'call')}, {estimate.input_tokens:,} tokens in,"
        f" {estimate.output_tokens:,} out, cost {money(estimate.cost)}.",
    ]
    return plain("\n\n".join([*sections, "\n".join(summary)])) + "\n"
