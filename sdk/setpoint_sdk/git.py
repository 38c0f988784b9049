"""Reads the git checkout that a run is started from. It changes nothing, and fetches nothing.

The server chooses the baseline among the runs on the checkout's `ancestors`, so no merge base is worked out here.
"""

import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from setpoint_sdk.ci import Job, PullRequest, current_job, variable
from setpoint_sdk.printing import warn
from setpoint_sdk.values import JSONObject, given

MOST_ANCESTORS = 1000
LONGEST_BRANCH = 255
TIMEOUT_SECONDS = 20
USUAL_DEFAULT_BRANCHES = ("main", "master", "trunk", "develop")
# Untracked files do not count: reports and caches would make every CI job dirty.
STATUS = ("status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--untracked-files=no")


@dataclass(frozen=True)
class Checkout:
    commit: str
    branch: str | None = None
    dirty: bool = False  # tracked files have changes that are not committed
    committed_at: datetime | None = None
    default_branch: str | None = None
    target_branch: str | None = None
    pull_request: PullRequest | None = None
    ancestors: list[str] = field(default_factory=list)  # children before parents
    shallow: bool = True  # it has more ancestors than these

    def as_json(self) -> JSONObject:
        return given(
            commit=self.commit,
            branch=self.branch[:LONGEST_BRANCH] if self.branch else None,
            dirty=self.dirty,
            committedAt=self.committed_at.isoformat() if self.committed_at else None,
            defaultBranch=self.default_branch,
            targetBranch=self.target_branch,
            pullRequest=self.pull_request.number if self.pull_request else None,
            pullRequestUrl=self.pull_request.url if self.pull_request else None,
            ancestors=list(dict.fromkeys(self.ancestors))[:MOST_ANCESTORS],
            shallow=self.shallow,
        )


def git_options(folder: Path = Path(), defined_in: Sequence[Path] | None = ()) -> JSONObject:
    """The part of a new run's options that describes the checkout. It is empty outside a repository.

    `defined_in` are the files that define the evaluation, or None if it stands in no file. Unless git tracks them, they
    are an uncommitted change too: an edited copy must not set its branch's baseline. A CI job may generate them.
    """
    checkout = read_checkout(folder)
    if checkout is None:
        return {}
    if not checkout.dirty and current_job() is None:
        checkout = replace(checkout, dirty=defined_in is None or _any_is_untracked(defined_in))
    return {"git": checkout.as_json()}


def git_options_for(suite_file: Path) -> JSONObject:
    return git_options(suite_file.parent, [suite_file])


def files_of_this_program() -> list[Path] | None:
    """The script that is running, unless it is an installed tool. It is None in a notebook or at a prompt."""
    script = Path(getattr(sys.modules["__main__"], "__file__", ""))
    if not script.is_file():
        return None
    return [] if script.is_relative_to(sys.prefix) else [script]


def _any_is_untracked(files: Sequence[Path]) -> bool:
    names_by_folder = defaultdict[Path, list[str]](list)
    for file in files:
        names_by_folder[file.parent].append(file.name)
    listing = ("--literal-pathspecs", "ls-files", "--others", "--exclude-standard", "--")
    return any(_git(folder, *listing, *names) for folder, names in names_by_folder.items())


def read_checkout(folder: Path = Path()) -> Checkout | None:
    if variable("SETPOINT_GIT") == "off":
        return None
    checkout = _from_git(folder)
    job = current_job()
    if checkout is None and job and job.commit:
        checkout = Checkout(job.commit)  # the job's image has no git, or git does not trust the folder's owner
    if checkout is None:
        if _is_unreadable_repository(folder):
            warn("git cannot read this repository, so the run records no branch. Try `git status`.")
        return None
    if job:
        checkout = _in_job(checkout, job)
    return replace(
        checkout,
        branch=_branch_in("SETPOINT_BRANCH") or checkout.branch,
        default_branch=_branch_in("SETPOINT_DEFAULT_BRANCH") or checkout.default_branch,
        target_branch=_branch_in("SETPOINT_TARGET_BRANCH") or checkout.target_branch,
    )


def branch_name(ref: str) -> str:
    """A branch may also be written as refs/heads/main or origin/main, as CI services do."""
    return re.sub(r"^(refs/heads|origin)/", "", ref)


def _branch_in(name: str) -> str:
    return branch_name(variable(name) or "")


def path_in_repository(file: Path) -> str:
    """The file's path from the top of its repository, which is the same in every checkout."""
    return _git(file.parent, "rev-parse", "--show-prefix") + file.name


def _is_unreadable_repository(folder: Path) -> bool:
    folders = [folder.resolve(), *folder.resolve().parents]
    return any((each / ".git").exists() for each in folders) and not _git(folder, *STATUS)


def _in_job(checkout: Checkout, job: Job) -> Checkout:
    """Adds what the CI service says, as far as it is true of what the job has checked out."""
    is_the_jobs_commit = job.commit in (None, checkout.commit)
    checkout = replace(checkout, default_branch=job.default_branch or checkout.default_branch)
    if is_the_jobs_commit:
        checkout = replace(checkout, ancestors=[*checkout.ancestors, *job.ancestors])
    request = job.pull_request
    if request and checkout.commit == request.target_commit:
        return replace(checkout, branch=job.branch if is_the_jobs_commit else request.target_branch)
    if request:
        # The service's own merge commit is in no branch, so the run is named after the commit that was merged.
        commit = request.commit if is_the_jobs_commit and request.commit else checkout.commit
        return replace(
            checkout, commit=commit, branch=request.branch, target_branch=request.target_branch, pull_request=request
        )
    if is_the_jobs_commit:
        return replace(checkout, branch=job.branch)
    if checkout.branch and checkout.branch == checkout.default_branch and not variable("SETPOINT_BRANCH"):
        # It could be a fork's branch of that name, which a workflow has checked out.
        warn(f"The job is for another commit, so this run does not count as one of {checkout.branch}.")
        return replace(checkout, branch=None)
    return checkout


def _from_git(folder: Path) -> Checkout | None:
    status = _git(folder, *STATUS)
    head = re.search(r"(?m)^# branch\.oid ([0-9a-f]+)\n# branch\.head (.+)$", status)
    if head is None:  # there is no repository, or it has no commit yet
        return None
    commit, branch = head.groups()
    # The commit's own text names its parents, even where a shallow checkout lacks them.
    headers = _git(folder, "cat-file", "commit", commit).partition("\n\n")[0]
    parents = re.findall(r"(?m)^parent (\w+)$", headers)
    seconds = re.search(r"(?m)^committer .*> (\d{1,11}) \S+$", headers)
    listed = _git(folder, "rev-list", "--date-order", f"--max-count={MOST_ANCESTORS}", commit, "--").split()
    is_whole = _git(folder, "rev-parse", "--is-shallow-repository") == "false"
    return Checkout(
        commit=commit,
        branch=None if branch == "(detached)" else branch,
        dirty=any(not line.startswith("#") for line in status.split("\n")),
        committed_at=datetime.fromtimestamp(int(seconds[1]), UTC) if seconds else None,
        default_branch=_default_branch(folder),
        ancestors=[commit, *listed, *parents],
        shallow=not (is_whole and listed),
    )


def _default_branch(folder: Path) -> str | None:
    """The branch that the remote calls its default. Else one with a usual name, or the only one that there is."""
    listing = _git(folder, "for-each-ref", "--format=%(refname) %(symref)", "refs/heads", "refs/remotes")
    local = []
    remote = []
    defaults = {}  # by the name of the remote
    for line in filter(None, listing.split("\n")):
        ref, _, points_to = line.partition(" ")
        if ref.startswith("refs/heads/"):
            local.append(ref.removeprefix("refs/heads/"))
            continue
        remote_name, _, branch = ref.removeprefix("refs/remotes/").partition("/")
        remote.append(branch)
        if branch == "HEAD" and points_to:
            defaults[remote_name] = points_to.removeprefix(f"refs/remotes/{remote_name}/")
    if defaults:
        return defaults.get("upstream") or defaults.get("origin") or next(iter(defaults.values()))
    for name in USUAL_DEFAULT_BRANCHES:
        if name in local or name in remote:
            return name
    # With a remote, the only branch may just be the only one that was fetched.
    return local[0] if len(local) == 1 and not remote else None


def _git(folder: Path, *arguments: str) -> str:
    """What the command prints, or nothing if git is missing or fails."""
    try:
        finished = subprocess.run(
            ["git", "--no-optional-locks", *arguments],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=TIMEOUT_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    return finished.stdout.decode(errors="replace").strip()
