"""The git checkout that a run is started from, as a client describes it."""

from datetime import UTC, datetime
from typing import Annotated

from django.db.models import Q
from pydantic import AwareDatetime, Field, StrictBool, StringConstraints

from orchestrator.schemas import Count, Schema

MOST_ANCESTORS = 1000

Branch = Annotated[str, StringConstraints(max_length=255, pattern=r"^[^\x00-\x20\x7f]+$")]
Commit = Annotated[str, StringConstraints(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$")]
CommitTime = Annotated[AwareDatetime, Field(ge=datetime(1970, 1, 1, tzinfo=UTC), lt=datetime(9000, 1, 1, tzinfo=UTC))]
WebAddress = Annotated[str, StringConstraints(max_length=500, pattern=r"^https?://[!-~]+$")]


class Checkout(Schema):
    commit: Commit = Field(description="For a pull request, its last commit, even if CI has merged that.")
    committed_at: CommitTime | None = None
    branch: Branch | None = Field(None, description="For a fork's pull request, OWNER:BRANCH.")
    dirty: StrictBool = Field(False, description="Tracked files have changes that are not committed.")
    pull_request: Count | None = None
    pull_request_url: WebAddress | None = None
    default_branch: Branch | None = None
    target_branch: Branch | None = Field(None, description="What it will be merged into. By default, defaultBranch.")
    ancestors: list[Commit] = Field(
        [], max_length=MOST_ANCESTORS, description="The commits that the checkout contains, children before parents."
    )
    shallow: StrictBool = Field(False, description="It has more ancestors than are listed.")

    @property
    def history(self) -> list[str]:
        """The commits that the checkout is known to contain, the nearest first."""
        return self.ancestors if self.commit in self.ancestors else [self.commit, *self.ancestors]

    @property
    def is_on_default_branch(self) -> bool:
        """Whether it holds just what the default branch did. A pull request from that branch holds something else."""
        has_its_name = self.branch is not None and self.branch == self.default_branch
        return has_its_name and not self.dirty and self.pull_request is None

    @property
    def other_target(self) -> str | None:
        """The branch that it will be merged into, unless that is the default branch."""
        return None if self.target_branch == self.default_branch else self.target_branch

    @property
    def same_branch(self) -> Q:
        """A filter for the runs of its own branch or, if it is on none, of its own commit."""
        if self.branch is None:
            return Q(branch="", commit=self.commit)
        return Q(branch=self.branch, pull_request=self.pull_request)

    def columns(self) -> dict[str, object]:
        """The values of a run's `GitColumns`."""
        return {
            "branch": self.branch or "",
            "commit": self.commit,
            "committed_at": self.committed_at,
            "dirty": self.dirty,
            "pull_request": self.pull_request,
            "pull_request_url": self.pull_request_url or "",
            "on_default_branch": self.is_on_default_branch,
        }
