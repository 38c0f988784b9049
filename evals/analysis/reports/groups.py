"""A run's slices and classes, as its reports have them."""

from evals.analysis.reports.report import Report
from evals.analysis.slices.changes import SliceNews, slice_news
from evals.analysis.slices.sliced import SlicedRun, SliceRow
from evals.evaluators.scoring.classes import Classification
from evals.runs.classes.figures import class_figures, labellings_of
from evals.runs.slices.figures import offered


def slices_of(report: Report) -> dict[str, list[SliceRow]]:
    """Every slice, by what it goes by."""
    sliced = SlicedRun(report.run, report.baseline)
    return sliced.rows(offered(sliced.slicings))


def slice_news_of(report: Report) -> SliceNews | None:
    return slice_news(report.baseline, report.run) if report.baseline else None


def classes_of(report: Report) -> dict[str, Classification]:
    """The figures by the field that has the labels, which is "" for the whole expected output."""
    return class_figures(report.run, offered(labellings_of(report.run)))
