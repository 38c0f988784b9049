from typing import Any

from orchestrator.jobs.models import Job


def waterfall(job: Job) -> list[dict[str, Any]]:
    """The job's spans, each with its `seconds`, and its bar's `left` and `width` as percentages of the whole."""
    if not job.spans:
        return []
    start = min(span["start"] for span in job.spans)
    whole = max(max(span["end"] for span in job.spans) - start, 1)
    return [
        {
            **span,
            "seconds": (span["end"] - span["start"]) / 1e6,
            "left": f"{(span['start'] - start) / whole * 99:.2f}",
            "width": f"{(span['end'] - span['start']) / whole * 99 + 1:.2f}",
        }
        for span in job.spans
    ]
