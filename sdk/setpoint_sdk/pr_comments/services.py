"""The comments of a pull request, through the API of GitHub or GitLab.

A token is sent only to the address that its own service gives the job. Redirects and links in replies are not followed.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any, ClassVar

import httpx2

from setpoint_sdk.certificates import with_authority
from setpoint_sdk.ci import variable
from setpoint_sdk.errors import SetpointError, Unreachable

PAGE_SIZE = 100  # the most that either service gives
MOST_PAGES = 100
TIMEOUT_SECONDS = 20


class NotAllowed(SetpointError):
    """The token may not do this."""


@dataclass(frozen=True)
class Comment:
    id: int
    body: str


class Service(ABC):
    name: ClassVar[str]
    most_characters: ClassVar[int]  # in a comment
    permission_advice: ClassVar[str]

    def __init__(self, token: str, headers: dict[str, str]) -> None:
        if not (token.isascii() and token.isprintable()):
            raise SetpointError(f"The token for {self.name} has characters that no token has.")
        self._token = token
        verify = with_authority(httpx2.create_ssl_context())
        self._http = httpx2.Client(headers=headers, timeout=TIMEOUT_SECONDS, verify=verify)

    @abstractmethod
    def own_comments(self) -> Iterator[Comment]:
        """The pull request's comments that the token's own account wrote, oldest first."""

    @abstractmethod
    def create(self, body: str) -> None: ...

    @abstractmethod
    def update(self, comment: Comment, body: str) -> None: ...

    def close(self) -> None:
        self._http.close()

    def _all(self, url: str, **query: str) -> Iterator[Any]:
        for page in count(1):
            if page > MOST_PAGES:
                raise SetpointError(f"The pull request has over {MOST_PAGES * PAGE_SIZE:,} comments.")
            reply = self._request("GET", url, params={**query, "per_page": PAGE_SIZE, "page": page})
            yield from reply.json()
            if "next" not in reply.links:
                return

    def _request(self, method: str, url: str, **options: Any) -> httpx2.Response:
        try:
            reply = self._http.request(method, url, **options)
        except httpx2.HTTPError as error:
            raise Unreachable(f"{self.name} cannot be reached: {error}.") from None
        if reply.is_success:
            return reply
        answer = f"{self.name} answered HTTP {reply.status_code}{self._explanation(reply)}."
        if reply.is_server_error or reply.status_code == 429:
            raise Unreachable(answer)
        if reply.status_code in (401, 403, 404):  # what a token may not see is said not to exist
            raise NotAllowed(f"{answer} {self.permission_advice}")
        raise SetpointError(answer)

    def _explanation(self, reply: httpx2.Response) -> str:
        try:
            message = str(reply.json()["message"])
        except (ValueError, LookupError, TypeError):
            return ""
        return f" ({message.replace(self._token, '…')[:200]})"


class GitHub(Service):
    name = "GitHub"
    most_characters = 65_536
    permission_advice = (
        "The job needs `permissions: {pull-requests: write}`. For a pull request from a fork, its token can only read."
    )

    def __init__(self, number: int) -> None:
        token = _required("GITHUB_TOKEN", "Give the step `env: {GITHUB_TOKEN: ${{ github.token }}}`.")
        headers = {"Authorization": f"Bearer {token}", "Accept": "application/vnd.github+json"}
        self._api = _required("GITHUB_API_URL")  # it is that of GitHub Enterprise, if the job runs there
        self._issues = f"{self._api}/repos/{_required('GITHUB_REPOSITORY')}/issues"
        self._comments = f"{self._issues}/{number}/comments"
        super().__init__(token, headers)

    def _own_login(self) -> str:
        graphql = variable("GITHUB_GRAPHQL_URL")
        if graphql:  # only this API names the account behind every kind of token
            reply = self._request("POST", graphql, json={"query": "query { viewer { login } }"})
            return str(reply.json()["data"]["viewer"]["login"])
        try:
            return str(self._request("GET", f"{self._api}/user").json()["login"])
        except NotAllowed:
            return "github-actions[bot]"  # a job's own token is no user's

    def own_comments(self) -> Iterator[Comment]:
        login = self._own_login()
        for comment in self._all(self._comments):
            author = comment["user"] or {}  # it is null for an account that is gone
            if author.get("login") == login:
                yield Comment(comment["id"], comment["body"])

    def create(self, body: str) -> None:
        self._request("POST", self._comments, json={"body": body})

    def update(self, comment: Comment, body: str) -> None:
        self._request("PATCH", f"{self._issues}/comments/{comment.id}", json={"body": body})


class GitLab(Service):
    name = "GitLab"
    most_characters = 1_000_000
    permission_advice = "GITLAB_TOKEN needs the scope `api`, and the role Reporter in the merge request's project."

    def __init__(self, number: int) -> None:
        token = _required("GITLAB_TOKEN", "Set it to an access token: the job's own token cannot write comments.")
        self._api = _required("CI_API_V4_URL")
        project = _required("CI_MERGE_REQUEST_PROJECT_ID")  # for a fork, it is not the job's own project
        self._notes = f"{self._api}/projects/{project}/merge_requests/{number}/notes"
        super().__init__(token, {"PRIVATE-TOKEN": token})

    def own_comments(self) -> Iterator[Comment]:
        account_id = self._request("GET", f"{self._api}/user").json()["id"]
        for note in self._all(self._notes, order_by="created_at", sort="asc"):
            if note["author"]["id"] == account_id and not note["system"]:
                yield Comment(note["id"], note["body"])

    def create(self, body: str) -> None:
        self._request("POST", self._notes, json={"body": body})

    def update(self, comment: Comment, body: str) -> None:
        self._request("PUT", f"{self._notes}/{comment.id}", json={"body": body})


def _required(name: str, advice: str = "") -> str:
    value = variable(name)
    if value is None:
        raise SetpointError(f"{name} is empty or not set. {advice}")
    return value
