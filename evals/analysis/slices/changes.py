"""How each slice of a run changed against a baseline, and which of them got worse by more than noise.

A measure is the pass rate or a named metric. All measures of all slices are corrected together.
"""

from collections import Counter
from dataclasses import astuple, dataclass
from functools import cache
from typing import TypedDict

from evals.analysis.compare.pairing import Pairing, find_scored_differently, read_results
from evals.datasets.groupings.index import groups_with_members
from evals.datasets.groupings.models import Group, Grouping
from evals.evaluators.scoring.metric_changes import MetricChange
from evals.evaluators.scoring.metric_wording import show_change
from evals.evaluators.scoring.slice_findings import SliceTest, corrected
from evals.evaluators.scoring.statistics import PairedTest
from evals.runs.models import Run
from evals.runs.results.scoring_changes import ComparedResult
from evals.runs.slices.cases import PairedCases, PairedSlice, RunCases
from evals.runs.slices.figures import offered, slicings_of
from evals.runs.slices.keeping import keep, kept_figures
from evals.runs.slices.models import GroupedFigures
from orchestrator.text.figures import count

WORST_FIRST = ("clearly worse", "cannot be told", "clearly better", "could be noise", "no change")


class MeasureChange(TypedDict):
    metric: str | None  # None for the pass rate
    baseline: float | None  # over the slice's cases that the baseline has
    change: float | None  # over the paired cases
    changeInterval: tuple[float, float]
    pairedCases: int
    fell: int
    rose: int
    pValue: float
    adjustedPValue: float
    finding: str


class SliceChange(TypedDict):
    name: str
    finding: str  # the worst of its measures'
    moved: int  # cases whose tags or metadata put them in the slice in only one of the runs
    baselineAvgScore: float | None
    passRate: MeasureChange
    metrics: dict[str, MeasureChange]


class WorseSlice(TypedDict):
    by: str
    name: str
    measure: MeasureChange


class _Summary(TypedDict):
    findings: dict[str, int]  # how many slices have each
    worst: WorseSlice | None


@dataclass(frozen=True)
class SliceNews:
    """What a comparison says of all slices together."""

    findings: Counter[str]
    worst: WorseSlice | None

    @property
    def looked_at(self) -> int:
        return self.findings.total()

    @property
    def worse(self) -> int:
        return self.findings["clearly worse"]

    @property
    def worst_in_words(self) -> str:
        """What happened to the worst slice. It follows that slice's name, which users wrote."""
        assert self.worst
        measure = self.worst["measure"]
        change = measure["change"] or 0
        if measure["metric"] is None:
            what = f"its pass rate fell by {-change * 100:.1f} points"
        else:
            what = f"{measure['metric']} changed by {show_change(change)}"
        others = f" Also clearly worse: {count(self.worse - 1, 'other slice')}." if self.worse > 1 else ""
        return f"is clearly worse, allowing for {count(self.looked_at, 'slice')}: {what}.{others}"

    @property
    def sentence(self) -> str:
        if self.worst:
            return f"The slice {self.worst['name']} {self.worst_in_words}"
        in_doubt = self.findings["cannot be told"]
        doubts = f" For {in_doubt:,}, it cannot be told." if in_doubt else ""
        return f"No slice is clearly worse, of {self.looked_at:,} looked at.{doubts}"


def is_worked_out(baseline: Run, run: Run) -> bool:
    return kept_figures(run, baseline).exists()


def slice_news(baseline: Run, run: Run, cases: RunCases | None = None) -> SliceNews | None:
    """None until both runs have completed, and if there are no slices. `cases` saves reading the results again."""
    summaries: list[_Summary] = list(kept_figures(run, baseline).values_list("summary", flat=True))
    summaries = summaries or [row.summary for row in _work_out(baseline, run, cases)]
    findings = sum((Counter(summary["findings"]) for summary in summaries), Counter[str]())
    worse = [summary["worst"] for summary in summaries if summary["worst"]]
    return SliceNews(findings, min(worse, key=_smallest_likely_drop, default=None)) if findings else None


def slice_changes(baseline: Run, run: Run, slicing: Grouping) -> dict[str, SliceChange]:
    """The changes of one slicing's slices, by their names."""
    changes = kept_figures(run, baseline).filter(grouping=slicing).values_list("figures", flat=True).first()
    if changes is None and slicing.is_offered:
        changes = next((row.figures for row in _work_out(baseline, run) if row.grouping_id == slicing.id), None)
    return {change["name"]: change for change in changes or ()}


def _smallest_likely_drop(worse: WorseSlice) -> float:
    """Of slices that all got worse, this puts first the one that most surely fell far, and not simply the largest."""
    return worse["measure"]["changeInterval"][1]


def _work_out(baseline: Run, run: Run, cases: RunCases | None = None) -> list[GroupedFigures]:
    slicings = offered(slicings_of(run))
    if not (slicings and baseline.is_completed and run.is_completed):
        return []
    comparer = _Comparer(PairedCases(baseline, cases or RunCases(run)))
    groups = {slicing: groups_with_members(slicing) for slicing in slicings}
    members = {group["name"]: of_group for listed in groups.values() for group, of_group in listed}
    values = [group["name"] for listed in groups.values() for group, _ in listed if group["isValue"]]
    paired = comparer.pairs.slices(members, values)
    changes = {
        slicing: [comparer.compare(group, paired[group["name"]]) for group, _ in listed if paired[group["name"]].known]
        for slicing, listed in groups.items()
    }
    comparer.correct()
    rows = [_as_row(baseline, run, slicing, of_slicing) for slicing, of_slicing in changes.items()]
    keep(run, rows)
    return rows


def _as_row(baseline: Run, run: Run, slicing: Grouping, changes: list[SliceChange]) -> GroupedFigures:
    worse = []
    for change in changes:
        measures = [change["passRate"], *change["metrics"].values()]
        change["finding"] = min((measure["finding"] for measure in measures), key=WORST_FIRST.index)
        fallen = [measure for measure in measures if measure["finding"] == "clearly worse"]
        if fallen:  # the pass rate comes first
            worse.append(WorseSlice(by=slicing.by, name=change["name"], measure=fallen[0]))
    findings = Counter(change["finding"] for change in changes)
    summary = _Summary(findings=dict(findings), worst=min(worse, key=_smallest_likely_drop, default=None))
    return GroupedFigures.of(run, slicing, changes, baseline=baseline, summary=summary)


# All that the pass rate's test needs of a case: its results in both runs, and whether they were scored differently.
_Outcomes = tuple[ComparedResult | None, ComparedResult | None, bool]
_PASSED_AND_GONE: _Outcomes = (ComparedResult("passed", "", "passed", ""), None, False)


class _Comparer:
    def __init__(self, pairs: PairedCases) -> None:
        self.pairs = pairs
        self._tested: list[tuple[SliceTest, MeasureChange]] = []
        baseline = pairs.before.run
        before = read_results(baseline)
        now = read_results(pairs.now.run)
        unlike = find_scored_differently(baseline, pairs.now.run, before, now)
        self._outcomes: dict[str, _Outcomes] = {
            name: (_outcome_of(before.get(name)), _outcome_of(now.get(name)), name in unlike) for name in now | before
        }

    def compare(self, group: Group, paired: PairedSlice) -> SliceChange:
        """Its findings are final only after `correct`."""
        before = self.pairs.before
        earlier = [before.by_name[name].figures for name in paired.known if name in before.by_name]
        totals = before.totals_of(earlier, len(paired.erased)) if earlier else None
        metrics = {}
        for metric, change in self.pairs.metric_changes(paired).items():
            if change.paired.count or change.cases_in_doubt:
                of_baseline = totals.metrics.get(metric) if totals else None
                metrics[metric] = self._of_metric(metric, change, float(of_baseline.mean) if of_baseline else None)
        return SliceChange(
            name=group["name"],
            finding="",
            moved=paired.moved,
            baselineAvgScore=float(totals.score.mean) if totals else None,
            passRate=self._of_pass_rate(paired, totals.outcomes["passed"] / totals.cases if totals else None),
            metrics=metrics,
        )

    def correct(self) -> None:
        results = corrected([test for test, _ in self._tested])
        for (_, measure), (p_value, finding) in zip(self._tested, results, strict=True):
            measure["adjustedPValue"] = p_value
            measure["finding"] = finding

    def _of_pass_rate(self, paired: PairedSlice, baseline: float | None) -> MeasureChange:
        cases = Counter(self._outcomes[name] for name in paired.known if name in self._outcomes)
        cases[_PASSED_AND_GONE] += len(paired.erased)
        size = _added_up([(_paired_alone(outcomes).change, number) for outcomes, number in cases.items()])
        test = _added_up([(_paired_alone(outcomes).test, number) for outcomes, number in cases.items()])
        measure = MeasureChange(
            metric=None,
            baseline=baseline,
            change=(size.improvements - size.regressions) / size.cases if size.cases else None,
            changeInterval=size.interval,
            pairedCases=size.cases,
            fell=test.regressions,
            rose=test.improvements,
            pValue=test.p_value,
            adjustedPValue=1,
            finding="",
        )
        self._tested.append((SliceTest.of_pass_rate(test), measure))
        return measure

    def _of_metric(self, metric: str, change: MetricChange, baseline: float | None) -> MeasureChange:
        test = SliceTest.of_metric(change)
        measure = MeasureChange(
            metric=metric,
            baseline=baseline,
            change=None if change.mean is None else float(change.mean),
            changeInterval=change.interval,
            pairedCases=change.paired.count,
            fell=change.fell,
            rose=change.rose,
            pValue=test.p_value,
            adjustedPValue=1,
            finding="",
        )
        self._tested.append((test, measure))
        return measure


def _outcome_of(result: ComparedResult | None) -> ComparedResult | None:
    return ComparedResult(result.outcome, "", result.standing, "") if result else None


@cache
def _paired_alone(outcomes: _Outcomes) -> Pairing:
    """A comparison of this one case. There are only a few kinds of case, and a slice's test is the sum of theirs."""
    before, now, is_unlike = outcomes
    return Pairing({"case": before} if before else {}, {"case": now} if now else {}, ["case"] if is_unlike else [])


def _added_up(tests: list[tuple[PairedTest, int]]) -> PairedTest:
    weighted = [[figure * number for figure in astuple(test)] for test, number in tests]
    return PairedTest(*map(sum, zip(*weighted, strict=True)))
