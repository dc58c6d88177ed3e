"""HTML for the page. Every function here takes plain text and escapes it, so users' words stay words."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape

from voicekiln.jobs.queue import Job, Note
from voicekiln.wording import duration

ENDINGS = {
    "finished": "Finished.",
    "stopped": "Stopped.",
    "interrupted": "Interrupted: the work ended without warning, perhaps with the computer. What was saved is safe.",
}
CRASHED = "Voicekiln failed unexpectedly. What was saved is safe. Try again, and if it fails again, report the Details."


def paragraph(text: str, style: str = "") -> str:
    """`style` is empty, "quiet", "strong", "warning" or "error"."""
    return f'<p class="vk-text {style}">{escape(text)}</p>'


def verdict(headline: str, detail: str = "", tone: str = "") -> str:
    """Where the user stands. `tone` is empty, "good", "warning" or "error"."""
    body = paragraph(detail) if detail else ""
    return f'<div class="vk-verdict {tone}" role="status"><h2>{escape(headline)}</h2>{body}</div>'


def bar(activity: str, done: float, total: float) -> str:
    """Without a total the bar stands still, since an animation would take processor time from the work."""
    amount = f'value="{float(done):g}" max="{float(total):g}"' if total else 'value="0"'
    return f'<label class="vk-bar">{escape(activity)}<progress {amount}></progress></label>'


def notes(items: Iterable[Note]) -> str:
    return "".join(paragraph(note.text, "warning" if note.warning else "quiet") for note in items)


def log(lines: Iterable[str], title: str = "Log") -> str:
    """Technical text, folded away."""
    body = "".join(paragraph(line, "quiet") for line in lines)
    return (
        body and f'<details class="vk-log"><summary>{escape(title)}</summary><div tabindex="0">{body}</div></details>'
    )


def job_state(job: Job) -> str:
    if not job.active:
        if job.error and not job.input_at_fault:
            return paragraph(CRASHED, "error") + log([job.error], "Details")
        if job.error:
            return paragraph(job.error, "error")
        return paragraph(ENDINGS.get(job.status, job.status), "warning" if job.status == "interrupted" else "")
    activity = f"{job.activity} ({job.done:,.0f} of {job.total:,.0f})" if job.total > 1 else job.activity
    left = f", about {duration(job.seconds_left)} left" if job.seconds_left else ""
    return bar("Stopping…" if job.stop_requested else activity + left, job.done, job.total)


def facts(values: Mapping[str, str]) -> str:
    return "".join(f'<p class="vk-text"><b>{escape(name)}:</b> {escape(text)}</p>' for name, text in values.items())


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    head = "".join(f'<th scope="col">{escape(header)}</th>' for header in headers)
    body = "".join(f"<tr>{''.join(f'<td>{escape(str(cell))}</td>' for cell in row)}</tr>" for row in rows)
    return (
        f'<div class="vk-table" tabindex="0"><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>'
    )
