"""Gitea, and Forgejo, which has the same API."""

import base64
import re
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

import httpx

from taskyard.connector.forges import problems
from taskyard.connector.forges.api import MOST_PAGES, Api, Rejected
from taskyard.connector.forges.interface import CodeHost, Server, Tracker
from taskyard.core.forges.model import (
    Account,
    Check,
    Commit,
    Labelling,
    Outcome,
    Post,
    Project,
    Pull,
    Review,
    Ticket,
    Verdict,
)
from taskyard.v1.forge_pb2 import Forge

_PAGE = 50
_TEMPLATES = [
    folder + name
    for folder in ("", ".gitea/", ".forgejo/", ".github/")
    for name in ("PULL_REQUEST_TEMPLATE.md", "pull_request_template.md")
]
_VERDICTS = {
    "APPROVED": Verdict.APPROVED,
    "REQUEST_CHANGES": Verdict.CHANGES_REQUESTED,
    "COMMENT": Verdict.COMMENTED,
}
_OUTCOMES = {
    "success": Outcome.PASSED,
    "skipped": Outcome.PASSED,
    "failure": Outcome.FAILED,
    "error": Outcome.FAILED,
}
# Gitea says "not mergeable" also while it is still looking, so only a lasting answer means a conflict.
_CONFLICT_SECONDS = 8


class Gitea(Server):
    """A Gitea server, reached with an access token."""

    def __init__(self, forge: Forge, http: httpx.Client, secrets: Callable[[str], str]) -> None:
        self._site = forge.url
        root = forge.api_url or f"{forge.url}/api/v1"
        self.api = Api(http, root, lambda: {"authorization": f"token {secrets(forge.token_secret)}"})

    def account(self) -> Account:
        return _account(self.api.get("/user"))

    def tracker(self, path: str) -> Tracker:
        return _Tickets(self.api, self._site, path)

    def code_host(self, path: str) -> CodeHost:
        return _Pulls(self.api, self._site, path)


class _Repository:
    """What both halves share. To Gitea, a pull request is also an issue."""

    def __init__(self, api: Api, site: str, path: str) -> None:
        self._api, self._site, self._path, self._root = api, site, path, f"/repos/{path}"

    def may_write(self, account: Account) -> bool:
        try:
            answer = self._api.get(f"{self._root}/collaborators/{quote(account.login)}/permission")
        except problems.Missing:
            return False
        except problems.NoRights:  # Only a repository's admin may ask that.
            return self._is_assignable(account) and self._are_assignees_writers()
        return answer["permission"] in ("write", "admin", "owner")

    def _is_assignable(self, account: Account) -> bool:
        return any(each["login"] == account.login for each in self._api.get(f"{self._root}/assignees"))

    def _are_assignees_writers(self) -> bool:
        """Issues can be assigned to writers, but also to the members of teams that may only read."""
        try:
            teams = self._api.get(f"{self._root}/teams")
        except Rejected:  # The repository belongs to a person, and so has no teams.
            return True
        for team in teams:
            if (team["units_map"] or {}).get("repo.code") not in ("write", "admin", "owner"):
                raise problems.NoRights(
                    f"The team {team['name']} may not write to {self._path}, and Gitea tells only an admin "
                    "who may.",
                    "Make the connector's account an admin of the repository.",
                )
        return True

    def posts(self, key: str) -> list[Post]:
        return [_post(each) for each in self._api.pages(f"{self._root}/issues/{key}/comments")]

    def add_post(self, key: str, body: str) -> None:
        self._api.send("POST", f"{self._root}/issues/{key}/comments", {"body": body})

    def _numbered_pages(self, path: str, inside: str = "", **query: str) -> list[Any]:
        """A list whose pages have no links to each other."""
        items: list[Any] = []
        for number in range(1, MOST_PAGES):
            page = self._api.get(self._root + path, limit=_PAGE, page=number, **query)
            if not (found := page[inside] if inside else page):
                return items
            items += found
        raise problems.Refused(f"The list {path} has more than {MOST_PAGES} pages.")


class _Tickets(_Repository, Tracker):
    def changed_tickets(self, since: datetime) -> list[Ticket]:
        return self._tickets(state="all", since=f"{since.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}")

    def labelled_tickets(self, label: str) -> list[Ticket]:
        # Gitea lists all tickets if it does not know the label as it is spelled.
        return [each for each in self._tickets(state="open", labels=label) if each.has_label(label)]

    def _tickets(self, **query: str) -> list[Ticket]:
        found = self._api.pages(f"{self._root}/issues", type="issues", limit=_PAGE, **query)
        return [_ticket(each) for each in sorted(found, key=lambda each: each["number"])]

    def ticket(self, key: str) -> Ticket:
        return _ticket(self._api.get(f"{self._root}/issues/{key}"))

    def labelling(self, key: str, label: str) -> Labelling | None:
        for event in reversed(self._timeline(key)):
            is_added = event["type"] == "label" and event["body"] == "1" and event["label"]
            if is_added and event["label"]["name"].casefold() == label.casefold():
                return Labelling(str(event["id"]), _account(event["user"]), _time(event["created_at"]))
        return None

    def edit_time(self, ticket: Ticket) -> datetime:
        # The API has no history of edits. The page's own list has, but shows only a public repository's.
        try:
            history = self._api.get(f"{self._site}/{self._path}/issues/{ticket.key}/content-history/list")
            edits = [re.findall(r'datetime="([^"]+)"', each["name"])[-1] for each in history["results"] or ()]
        except (
            problems.Missing,
            problems.Moved,
            problems.NoRights,
            problems.BadToken,
            problems.Unreachable,
            LookupError,
        ):
            return ticket.update_time
        edits += [each["created_at"] for each in self._timeline(ticket.key) if each["type"] == "change_title"]
        return max(map(_time, edits), default=ticket.create_time)

    def _timeline(self, key: str) -> list[Any]:
        return self._api.pages(f"{self._root}/issues/{key}/timeline")

    def edit_post(self, key: str, post_id: str, body: str) -> None:
        self._api.send("PATCH", f"{self._root}/issues/comments/{post_id}", {"body": body})

    def delete_post(self, key: str, post_id: str) -> None:
        self._api.send("DELETE", f"{self._root}/issues/comments/{post_id}")

    def close_ticket(self, key: str) -> None:
        self._api.send("PATCH", f"{self._root}/issues/{key}", {"state": "closed"})


class _Pulls(_Repository, CodeHost):
    def __init__(self, api: Api, site: str, path: str) -> None:
        super().__init__(api, site, path)
        self._unmergeable: dict[int, tuple[tuple[str, str], float]] = {}

    def project(self) -> Project:
        found = self._api.get(self._root)
        if found["archived"] or not found["permissions"]["push"]:
            raise problems.NoRights(f"The account may not write to {self._path}.")
        return Project(found["full_name"], found["default_branch"])

    def template(self) -> str:
        for path in _TEMPLATES:
            with suppress(problems.Missing):
                content = self._api.get(f"{self._root}/contents/{path}")["content"]
                return base64.b64decode(content or "").decode("utf-8-sig", errors="replace")
        return ""

    def find_pull(self, branch: str, base_branch: str) -> Pull | None:
        try:
            first = self._api.get(f"{self._root}/pulls/{quote(base_branch, safe='')}/{quote(branch)}")
        except problems.Missing:
            return None
        if first["state"] == "open":
            return self._pull(first)
        # That is the branch's oldest, and it may have had another since.
        others = self._api.pages(f"{self._root}/pulls", state="open", limit=_PAGE)
        same = (each for each in others if _ends(each) == _ends(first, branch))
        return self._pull(next(same, first))

    def pull(self, number: int) -> Pull:
        # Gitea answers `null` when it cannot open the git data, as while the repository is being renamed.
        if not (found := self._api.get(f"{self._root}/pulls/{number}")):
            raise problems.Broken(f"Gitea could not read pull request {number} of {self._path}.")
        return self._pull(found)

    def open_pull(self, branch: str, base_branch: str, title: str, body: str) -> Pull:
        request = {"head": branch, "base": base_branch, "title": title, "body": body}
        return self._pull(self._api.send("POST", f"{self._root}/pulls", request))

    def edit_pull(self, number: int, body: str) -> None:
        self._api.send("PATCH", f"{self._root}/pulls/{number}", {"body": body})

    def close_pull(self, number: int) -> None:
        self._api.send("PATCH", f"{self._root}/pulls/{number}", {"state": "closed"})

    def commits(self, number: int) -> list[Commit]:
        commits = self._numbered_pages(f"/pulls/{number}/commits", files="false", verification="false")
        return [Commit(each["sha"], each["commit"]["message"]) for each in reversed(commits)]

    def pull_posts(self, number: int) -> list[Post]:
        return self.posts(str(number))

    def add_pull_post(self, number: int, body: str) -> None:
        self.add_post(str(number), body)

    def reviews(self, number: int) -> list[Review]:
        found = self._numbered_pages(f"/pulls/{number}/reviews")
        return [self._review(number, each) for each in found if each["state"] in _VERDICTS]

    def _review(self, number: int, review: Any) -> Review:
        path = f"{self._root}/pulls/{number}/reviews/{review['id']}/comments"
        comments = self._api.get(path) if review["comments_count"] else []
        return Review(
            id=str(review["id"]),
            author=_account(review["user"]),
            verdict=Verdict.COMMENTED if review["dismissed"] else _VERDICTS[review["state"]],
            commit=review["commit_id"],
            body=review["body"],
            time=_time(review["submitted_at"]),
            posts=tuple(map(_post, sorted(comments, key=lambda each: each["id"]))),
            url=review["html_url"],
        )

    def reply(self, number: int, post: Post, body: str) -> None:
        # Gitea shows the comments on one line as one thread.
        side = {"old_position": -post.line} if post.line < 0 else {"new_position": post.line}
        review = {"event": "COMMENT", "commit_id": post.thread}
        comments = [{"path": post.path, "body": body, **side}]
        self._api.send("POST", f"{self._root}/pulls/{number}/reviews", {**review, "comments": comments})

    def checks(self, revision: str) -> list[Check]:
        statuses = self._numbered_pages(f"/commits/{quote(revision, safe='')}/status", "statuses")
        return [_check(each) for each in sorted(statuses, key=lambda each: each["id"])]

    def log_end(self, check: Check) -> str:
        if not check.job:
            return ""
        commit, run_number, position = check.job.split()
        with suppress(problems.Missing, problems.NoRights, LookupError):
            runs = self._api.pages(f"{self._root}/actions/runs", "workflow_runs", head_sha=commit)
            run = {str(each["run_number"]): each["id"] for each in runs}[run_number]
            jobs = self._api.pages(f"{self._root}/actions/runs/{run}/jobs", "jobs")
            job = sorted(each["id"] for each in jobs)[int(position)]
            return self._api.text_end(f"{self._root}/actions/jobs/{job}/logs")
        return ""

    def merge(self, number: int, commit: str, method: str, title: str) -> None:
        request = {"Do": method, "head_commit_id": commit, "MergeTitleField": title}
        try:
            self._api.send("POST", f"{self._root}/pulls/{number}/merge", request)
        except Rejected as error:
            is_early = re.search("try again later|already been merged", error.message, re.IGNORECASE)
            if error.status == httpx.codes.METHOD_NOT_ALLOWED and not is_early:
                raise problems.Protected(error.message) from error
            raise

    def _pull(self, found: Any) -> Pull:
        return Pull(
            number=found["number"],
            url=found["html_url"],
            body=found["body"],
            branch=found["head"]["label"],
            base_branch=found["base"]["ref"],
            head_commit=found["head"]["sha"],
            is_open=found["state"] == "open",
            is_draft=found.get("draft", False),
            has_conflict=self._has_conflict(found),
            is_merged=found["merged"],
            merge_commit=found["merge_commit_sha"] or "",
            merged_by=_account(found["merged_by"]).login if found["merged"] else "",
        )

    def _has_conflict(self, found: Any) -> bool:
        number, commits = found["number"], (found["head"]["sha"], found["base"]["sha"])
        is_behind = found["merge_base"] != found["base"]["sha"]
        if found["mergeable"] or found.get("draft") or found["state"] != "open" or not is_behind:
            self._unmergeable.pop(number, None)
            return False
        if number not in self._unmergeable or self._unmergeable[number][0] != commits:
            self._unmergeable[number] = commits, time.monotonic()
        return time.monotonic() - self._unmergeable[number][1] >= _CONFLICT_SECONDS


def _ends(pull: Any, branch: str = "") -> tuple[object, ...]:
    return pull["head"]["repo_id"], branch or pull["head"]["ref"], pull["base"]["ref"]


def _time(text: str) -> datetime:
    return datetime.fromisoformat(text).astimezone(UTC)


def _account(user: Any) -> Account:
    """Deleted accounts and Gitea's own, such as that of its CI, have IDs below zero."""
    return Account(user["login"], str(user["id"]), user["id"] < 0) if user else Account("ghost", is_bot=True)


def _ticket(issue: Any) -> Ticket:
    return Ticket(
        key=str(issue["number"]),
        url=issue["html_url"],
        title=issue["title"],
        body=issue["body"],
        author=_account(issue["user"]),
        labels=tuple(label["name"] for label in issue["labels"] or ()),
        is_open=issue["state"] == "open",
        create_time=_time(issue["created_at"]),
        update_time=_time(issue["updated_at"]),
    )


def _post(comment: Any) -> Post:
    return Post(
        id=str(comment["id"]),
        author=_account(comment["user"]),
        body=comment["body"],
        create_time=_time(comment["created_at"]),
        url=comment["html_url"],
        path=comment.get("path", ""),
        line=comment.get("position") or -comment.get("original_position", 0),
        thread=comment.get("commit_id", ""),
    )


def _check(status: Any) -> Check:
    job = re.search(r"/actions/runs/(\d+)/jobs/(\d+)$", status["target_url"])
    return Check(
        name=status["context"],
        outcome=_OUTCOMES.get(status["status"], Outcome.PENDING),
        summary=status["description"],
        url=status["target_url"],
        job=f"{status['url'].rpartition('/')[2]} {job[1]} {job[2]}" if job else "",
    )
