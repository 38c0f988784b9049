"""Stand-ins on loopback for the comment APIs of GitHub and GitLab. Each has pull request 7 of the project team/bot."""

import re
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlsplit

from tests.support.servers import Reply

TOKEN = "the-token-of-the-job"


@dataclass
class Comment:
    id: int
    author: str
    body: str


class CodeHost:
    def __init__(self, serve):
        self.comments = []
        self.may_write = True
        self.lost_replies = 0  # of writes that took effect
        self.server = serve(self._answer)

    def add(self, author, body):
        self.comments.append(Comment(1000 + len(self.comments), author, body))
        return self.comments[-1]

    @property
    def own(self):
        return [comment.body for comment in self.comments if comment.author == self.account]

    def _answer(self, request):
        url = urlsplit(request.path)
        if not self._is_signed_in(request):
            return Reply({"message": "Bad credentials"}, 401)
        reply = self._route(request, f"{request.method} {url.path}", dict(parse_qsl(url.query)))
        return reply or Reply({"message": "Not Found"}, 404)

    def _page(self, comments, query, default_size):
        size = min(int(query.get("per_page", default_size)), 100)
        page = int(query.get("page", 1))
        has_more = len(comments) > page * size
        headers = {"Link": f'<{self.server.url}/elsewhere?page={page + 1}>; rel="next"'} if has_more else {}
        return Reply([self._shown(comment) for comment in comments[(page - 1) * size : page * size]], 200, headers)

    def _write(self, request, comment_id=None):
        body = request.json["body"]
        if not self.may_write:
            return Reply({"message": self.refusal}, 403)
        if len(body) > self.most_characters:
            return Reply({"message": "Validation Failed"}, 422)
        if comment_id is None:
            comment = self.add(self.account, body)
        else:
            comment = next(comment for comment in self.comments if comment.id == int(comment_id))
            comment.body = body  # a token that may write can edit other people's comments too
        if self.lost_replies:
            self.lost_replies -= 1
            return Reply("Bad Gateway", 502)
        return Reply(self._shown(comment), 200 if comment_id else 201)


class GitHub(CodeHost):
    """It has the paths of GitHub Enterprise Server."""

    account = "github-actions[bot]"
    most_characters = 65_536
    refusal = "Resource not accessible by integration"

    @property
    def variables(self):
        api = f"{self.server.url}/api"
        return {"GITHUB_API_URL": f"{api}/v3", "GITHUB_GRAPHQL_URL": f"{api}/graphql", "GITHUB_TOKEN": TOKEN}

    def _is_signed_in(self, request):
        return request.headers["Authorization"] == f"Bearer {TOKEN}"

    def _route(self, request, line, query):
        issues = "/api/v3/repos/team/bot/issues"
        if line == "POST /api/graphql" and "viewer" in request.json["query"]:
            return {"data": {"viewer": {"login": self.account}}}
        if line == "GET /api/v3/user":
            return Reply({"message": self.refusal}, 403) if self.account.endswith("[bot]") else {"login": self.account}
        if line == f"GET {issues}/7/comments":
            return self._page(self.comments, query, 30)
        if line == f"POST {issues}/7/comments":
            return self._write(request)
        edit = re.fullmatch(rf"PATCH {issues}/comments/(\d+)", line)
        return edit and self._write(request, edit[1])

    def _shown(self, comment):
        return {"id": comment.id, "body": comment.body, "user": comment.author and {"login": comment.author}}


class GitLab(CodeHost):
    account = "project_31_bot"
    most_characters = 1_000_000
    refusal = "403 Forbidden"

    @property
    def variables(self):
        return {"CI_API_V4_URL": f"{self.server.url}/api/v4", "GITLAB_TOKEN": TOKEN}

    def _is_signed_in(self, request):
        return request.headers["PRIVATE-TOKEN"] == TOKEN

    def _route(self, request, line, query):
        notes = "/api/v4/projects/31/merge_requests/7/notes"
        if line == "GET /api/v4/user":
            return self._user(self.account)
        if line == f"GET {notes}":
            return self._page(self.comments if query.get("sort") == "asc" else self.comments[::-1], query, 20)
        if line == f"POST {notes}":
            return self._write(request)
        edit = re.fullmatch(rf"PUT {notes}/(\d+)", line)
        return edit and self._write(request, edit[1])

    def _shown(self, comment):
        return {"id": comment.id, "body": comment.body, "author": self._user(comment.author), "system": False}

    def _user(self, name):
        return {"id": 1 if name == self.account else 2, "username": name or "ghost"}
