"""Writes a run's report into the suite's comment, and sees to it that no earlier verdict stays there."""

import time
from contextlib import closing
from typing import TYPE_CHECKING, Self

from setpoint_sdk.ci import current_job
from setpoint_sdk.connection import Connection
from setpoint_sdk.errors import SetpointError, Unreachable
from setpoint_sdk.git import read_checkout
from setpoint_sdk.markdown import code_span
from setpoint_sdk.pr_comments.marker import Marker
from setpoint_sdk.printing import warn

if TYPE_CHECKING:
    from setpoint_sdk.pr_comments.services import Service

RETRY_PAUSES_SECONDS = (0.5, 2)
CUT_SHORT = "\n\nThe report is too long for a comment. The run's page has the rest.\n\n"


class PullRequestComment:
    """Use it in a `with` block around all that could fail. If the block ends before `report`, the comment says so.

    Nothing here raises: a comment that cannot be written is a warning, and never changes the verdict.
    """

    def __init__(self, suite: str | None = None, *, source: str | None = None, enabled: bool = True) -> None:
        """`source` says where the suite is defined, such as its file. A name that is read there goes to `begin`."""
        self._suite = suite
        self._source = source
        self._job = current_job() if enabled else None
        self._pull_request = None
        self._has_reported = False
        if not enabled:
            return
        self._pull_request = self._job.pull_request if self._job else None
        checkout = read_checkout() if self._pull_request else None
        if self._pull_request is None:
            warn("No comment is posted: this is no job of GitHub Actions or GitLab CI for a pull request.")
        elif checkout and checkout.pull_request is None:
            self._pull_request = None
            warn("No comment is posted: the job has checked out the pull request's target, and not its changes.")

    def __enter__(self) -> Self:
        self.begin()
        return self

    def __exit__(self, *exception: object) -> None:
        if not self._has_reported:
            self._write(self._status("⚠️ Not completed", "The run did not finish. The job's log says why."))

    def begin(self, suite: str | None = None) -> None:
        """Takes down the verdict of an earlier push now, since a job that is killed cannot do so later."""
        self._suite = suite or self._suite
        text = self._status("⏳ No result yet", "If the job has ended, it did not get to run this. Its log says why.")
        self._write(text, only_if_there=True)

    def report(self, connection: Connection, run_id: str) -> None:
        if self._pull_request is None:
            return
        try:
            report = connection.text(f"/evaluations/runs/{run_id}/export", format="markdown")
        except SetpointError as error:
            warn(f"The report for the comment cannot be read. {error.message}")
            return
        self._write(report)
        self._has_reported = True

    def _status(self, heading: str, explanation: str) -> str:
        commit = self._pull_request.commit if self._pull_request else None
        of_commit = f"Commit {code_span(commit[:7])}. " if commit else ""
        return f"## {heading}: {code_span(self._suite or self._source or '')}\n\n{of_commit}{explanation}\n"

    def _write(self, text: str, *, only_if_there: bool = False) -> None:
        if self._job is None or self._pull_request is None:
            return
        import httpx2

        from setpoint_sdk.pr_comments.services import GitHub, GitLab

        kind = GitHub if self._job.service == "github" else GitLab
        marker = Marker.of(self._suite, self._source, self._job.order)
        try:
            with closing(kind(self._pull_request.number)) as service:
                _put_until_answered(service, marker, text, only_if_there)
        except SetpointError as error:
            problem = error.message
        except (ValueError, LookupError, TypeError, httpx2.InvalidURL) as error:
            problem = f"{kind.name} did not answer as its API should ({type(error).__name__}: {error})."
        else:
            return
        if not only_if_there:  # the last write would say the same again
            warn(f"The comment was not posted, which does not change the verdict. {problem}")


def _put_until_answered(service: "Service", marker: Marker, text: str, only_if_there: bool) -> None:
    """Each try looks for the comment first, so a lost reply does not make a second one."""
    for pause in RETRY_PAUSES_SECONDS:
        try:
            return _put(service, marker, text, only_if_there)
        except Unreachable:
            time.sleep(pause)
    return _put(service, marker, text, only_if_there)


def _put(service: "Service", marker: Marker, text: str, only_if_there: bool) -> None:
    # Two jobs that ended together may each have made one. Then both are kept up to date.
    existing = []
    for comment in service.own_comments():
        found = Marker.read(comment.body)
        if found and found.is_for_the_suite_of(marker):
            existing.append((comment, found))
    if any(found.order > marker.order for _, found in existing):
        if not only_if_there:
            warn("The comment is left as it is: the job of a later push wrote it.")
        return
    for comment, found in existing:
        service.update(comment, _within(f"{marker.in_place_of(found)}\n{text}", service.most_characters))
    if not existing and not only_if_there:
        service.create(_within(f"{marker}\n{text}", service.most_characters))


def _within(text: str, most: int) -> str:
    """Leaves out whole lines, since users' text is only safe in its code span. The last line has the links, and stays.

    Bytes are counted, which is enough however the service counts characters.
    """
    if len(text.encode()) <= most:
        return text
    start, _, links = text.rstrip().rpartition("\n")
    ending = CUT_SHORT + links
    fitting = start.encode()[: most - len(ending.encode())]
    return fitting.rpartition(b"\n")[0].decode() + ending
