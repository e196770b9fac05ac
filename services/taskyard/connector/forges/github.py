"""GitHub, and GitHub Enterprise Server."""

import base64
import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

import httpx

from taskyard.connector.forges import problems
from taskyard.connector.forges.api import Redirected, Rejected
from taskyard.connector.forges.github_access import AppAccess, TokenAccess
from taskyard.connector.forges.interface import CodeHost, Server, Tracker
from taskyard.core.forges.addresses import api_root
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
from taskyard.v1.credential_pb2 import GitCredential
from taskyard.v1.forge_pb2 import Forge

_MOST_LISTED_COMMITS = 250
_TEMPLATES = [
    folder + name
    for folder in (".github/", "", "docs/")
    for name in ("pull_request_template.md", "PULL_REQUEST_TEMPLATE.md")
]
_VERDICTS = {
    "APPROVED": Verdict.APPROVED,
    "CHANGES_REQUESTED": Verdict.CHANGES_REQUESTED,
    "COMMENTED": Verdict.COMMENTED,
    "DISMISSED": Verdict.COMMENTED,
}
_OUTCOMES = {
    **dict.fromkeys(("success", "neutral", "skipped"), Outcome.PASSED),
    **dict.fromkeys(("failure", "error", "timed_out"), Outcome.FAILED),
}
_LAST_EDIT = """
query ($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { issue(number: $number) { lastEditedAt } }
}
"""


class GitHub(Server):
    """GitHub, reached with an access token or as an app."""

    def __init__(self, forge: Forge, http: httpx.Client, secrets: Callable[[str], str]) -> None:
        self._access = AppAccess(forge, http, secrets) if forge.app_id else TokenAccess(forge, http, secrets)
        self._graphql_url = f"{api_root(forge).removesuffix('/v3')}/graphql"
        self.api = self._access.api

    def account(self) -> Account:
        return self._access.account()

    def tracker(self, path: str) -> Tracker:
        return _Tickets(self._access, path, self._graphql_url)

    def code_host(self, path: str) -> CodeHost:
        return _Pulls(self._access, path)

    def git_credential(self, path: str, *, write: bool) -> GitCredential | None:
        return self._access.git_credential(path, write=write) if isinstance(self._access, AppAccess) else None


class _Repository:
    """What both halves share. To GitHub, a pull request is also an issue."""

    def __init__(self, access: AppAccess | TokenAccess, path: str) -> None:
        self._access, self._api, self._path, self._root = access, access.api_for(path), path, f"/repos/{path}"

    def may_write(self, account: Account) -> bool:
        try:
            answer = self._api.get(f"{self._root}/collaborators/{quote(account.login)}/permission")
        except problems.Missing:
            return False
        return answer["permission"] in ("write", "admin")

    def posts(self, key: str) -> list[Post]:
        return [_post(each) for each in self._list(f"/issues/{key}/comments")]

    def add_post(self, key: str, body: str) -> None:
        self._api.send("POST", f"{self._root}/issues/{key}/comments", {"body": body})

    def _list(self, path: str, inside: str = "", **query: str) -> list[Any]:
        return self._api.pages(self._root + path, inside, per_page=100, **query)


class _Tickets(_Repository, Tracker):
    def __init__(self, access: AppAccess | TokenAccess, path: str, graphql_url: str) -> None:
        super().__init__(access, path)
        self._graphql_url = graphql_url

    def changed_tickets(self, since: datetime) -> list[Ticket]:
        return self._tickets(state="all", since=f"{since.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}")

    def labelled_tickets(self, label: str) -> list[Ticket]:
        query = {} if "," in label else {"labels": label}  # GitHub would take a comma to separate two labels.
        return [each for each in self._tickets(state="open", **query) if each.has_label(label)]

    def _tickets(self, **query: str) -> list[Ticket]:
        found = {
            each["number"]: each for each in self._list("/issues", **query) if "pull_request" not in each
        }
        return [_ticket(found[number]) for number in sorted(found)]

    def ticket(self, key: str) -> Ticket:
        return _ticket(self._api.get(f"{self._root}/issues/{key}"))

    def labelling(self, key: str, label: str) -> Labelling | None:
        for event in reversed(self._list(f"/issues/{key}/events")):
            if event["event"] == "labeled" and event["label"]["name"].casefold() == label.casefold():
                return Labelling(str(event["id"]), _account(event["actor"]), _time(event["created_at"]))
        return None

    def edit_time(self, ticket: Ticket) -> datetime:
        # Only the GraphQL API tells when a body was edited.
        owner, _, name = self._path.partition("/")
        variables = {"owner": owner, "name": name, "number": int(ticket.key)}
        answer = self._api.send("POST", self._graphql_url, {"query": _LAST_EDIT, "variables": variables})
        if errors := answer.get("errors"):
            raise problems.Refused(
                f"GitHub did not say when #{ticket.key} was edited: {errors[0]['message']}"
            )
        events = self._list(f"/issues/{ticket.key}/events")
        edits = [event["created_at"] for event in events if event["event"] == "renamed"]
        edits.append(answer["data"]["repository"]["issue"]["lastEditedAt"])
        return max((_time(edit) for edit in edits if edit), default=ticket.create_time)

    def edit_post(self, key: str, post_id: str, body: str) -> None:
        self._api.send("PATCH", f"{self._root}/issues/comments/{post_id}", {"body": body})

    def delete_post(self, key: str, post_id: str) -> None:
        self._api.send("DELETE", f"{self._root}/issues/comments/{post_id}")

    def close_ticket(self, key: str) -> None:
        self._api.send(
            "PATCH", f"{self._root}/issues/{key}", {"state": "closed", "state_reason": "completed"}
        )


class _Pulls(_Repository, CodeHost):
    def project(self) -> Project:
        try:
            found = self._api.get(self._root)
        except Redirected as moved:  # The new address has only the repository's number, not its name.
            found = self._api.get(f"/repositories/{moved.location.rpartition('/repositories/')[2]}")
            raise problems.Moved(f"{self._path} is now {found['full_name']}.") from moved
        if found["archived"]:
            raise problems.NoRights(f"{self._path} is archived.", "Unarchive it, or delete its record.")
        self._access.check_rights(self._path, found)
        return Project(found["full_name"], found["default_branch"])

    def template(self) -> str:
        for path in _TEMPLATES:
            with suppress(problems.Missing):
                content = self._api.get(f"{self._root}/contents/{path}").get("content", "")
                return base64.b64decode(content).decode("utf-8-sig", errors="replace")
        return ""

    def find_pull(self, branch: str, base_branch: str) -> Pull | None:
        head = f"{self._path.partition('/')[0]}:{branch}"
        found = self._list("/pulls", state="all", head=head, base=base_branch)
        # The same owner may have a fork with a branch of that name.
        own = [each for each in found if (each["head"]["repo"] or {}).get("id") == each["base"]["repo"]["id"]]
        best = max(own, key=lambda each: (each["state"] == "open", each["number"]), default=None)
        return self.pull(best["number"]) if best else None

    def pull(self, number: int) -> Pull:
        return _pull(self._api.get(f"{self._root}/pulls/{number}"))

    def open_pull(self, branch: str, base_branch: str, title: str, body: str) -> Pull:
        request = {"head": branch, "base": base_branch, "title": title, "body": body}
        return _pull(self._api.send("POST", f"{self._root}/pulls", request))

    def edit_pull(self, number: int, body: str) -> None:
        self._api.send("PATCH", f"{self._root}/pulls/{number}", {"body": body})

    def close_pull(self, number: int) -> None:
        self._api.send("PATCH", f"{self._root}/pulls/{number}", {"state": "closed"})

    def commits(self, number: int) -> list[Commit]:
        commits = self._list(f"/pulls/{number}/commits")
        if len(commits) >= _MOST_LISTED_COMMITS:
            pull = self._api.get(f"{self._root}/pulls/{number}")
            commits = self._list(f"/compare/{pull['base']['sha']}...{pull['head']['sha']}", "commits")
        return [Commit(each["sha"], each["commit"]["message"]) for each in commits]

    def pull_posts(self, number: int) -> list[Post]:
        return self.posts(str(number))

    def add_pull_post(self, number: int, body: str) -> None:
        self.add_post(str(number), body)

    def reviews(self, number: int) -> list[Review]:
        # The reviews are read first, so that one submitted meanwhile is not seen without its comments.
        found = [each for each in self._list(f"/pulls/{number}/reviews") if each["state"] in _VERDICTS]
        comments = defaultdict(list)
        for each in sorted(self._list(f"/pulls/{number}/comments"), key=lambda each: each["id"]):
            comments[each["pull_request_review_id"]].append(each)
        found.sort(key=lambda each: (each["submitted_at"], each["id"]))
        return [_review(each, comments[each["id"]]) for each in found]

    def reply(self, number: int, post: Post, body: str) -> None:
        first, commit = post.thread.split()
        request = {"body": body, "in_reply_to": int(first), "commit_id": commit, "path": post.path}
        self._api.send("POST", f"{self._root}/pulls/{number}/comments", request)

    def checks(self, revision: str) -> list[Check]:
        commit = f"/commits/{quote(revision, safe='')}"
        runs = sorted(self._list(f"{commit}/check-runs", "check_runs"), key=lambda run: run["id"])
        # Two workflows may give their jobs one name, so only a cancelled run yields to a later one.
        latest = {run["name"]: run["id"] for run in runs}
        runs = [run for run in runs if run["conclusion"] != "cancelled" or run["id"] == latest[run["name"]]]
        statuses = sorted(self._list(f"{commit}/status", "statuses"), key=lambda status: status["id"])
        return [*map(_check_of_run, runs), *map(_check_of_status, statuses)]

    def log_end(self, check: Check) -> str:
        return self._api.log_end(f"{self._root}/actions/jobs/{check.job}/logs") if check.job else ""

    def merge(self, number: int, commit: str, method: str, title: str) -> None:
        found = self._api.get(f"{self._root}/pulls/{number}")
        if found["head"]["sha"] != commit or not found["mergeable"]:
            raise problems.Refused(
                f"Commit {commit[:8]} is not the head of #{number}, or cannot be merged yet."
            )
        # GitHub would let an admin's token pass over the branch's rules without being asked to.
        if (state := found["mergeable_state"]) in ("blocked", "behind"):
            raise problems.Protected(f"By the rules of {found['base']['ref']}, #{number} is {state}.")
        request = {"sha": commit, "merge_method": method, "commit_title": title, "commit_message": ""}
        try:
            self._api.send("PUT", f"{self._root}/pulls/{number}/merge", request)
        except Rejected as error:
            is_early = re.search("was modified|not mergeable|in progress", error.message, re.IGNORECASE)
            if error.status == httpx.codes.METHOD_NOT_ALLOWED and not is_early:
                raise problems.Protected(error.message) from error
            raise


def _time(text: str) -> datetime:
    return datetime.fromisoformat(text).astimezone(UTC)


def _account(user: Any) -> Account:
    """A deleted account is null in some answers."""
    if not user:
        return Account("ghost", is_bot=True)
    return Account(user["login"], str(user["id"]), user["type"] == "Bot")


def _ticket(issue: Any) -> Ticket:
    return Ticket(
        key=str(issue["number"]),
        url=issue["html_url"],
        title=issue["title"],
        body=issue.get("body") or "",
        author=_account(issue["user"]),
        labels=tuple(label["name"] for label in issue["labels"]),
        is_open=issue["state"] == "open",
        create_time=_time(issue["created_at"]),
        update_time=_time(issue["updated_at"]),
    )


def _post(comment: Any) -> Post:
    line = comment.get("line") or comment.get("original_line") or 0
    # GitHub takes replies only to the first comment of a thread.
    first = comment.get("in_reply_to_id") or comment["id"]
    return Post(
        id=str(comment["id"]),
        author=_account(comment["user"]),
        body=comment.get("body") or "",
        create_time=_time(comment["created_at"]),
        url=comment["html_url"],
        path=comment.get("path", ""),
        line=-line if comment.get("side") == "LEFT" else line,
        thread=f"{first} {comment['original_commit_id']}" if "path" in comment else "",
    )


def _pull(found: Any) -> Pull:
    return Pull(
        number=found["number"],
        url=found["html_url"],
        body=found["body"] or "",
        branch=found["head"]["ref"],
        base_branch=found["base"]["ref"],
        head_commit=found["head"]["sha"],
        is_open=found["state"] == "open",
        is_draft=found.get("draft", False),
        has_conflict=found["state"] == "open" and found["mergeable"] is False,
        is_merged=found["merged"],
        # Before the merge, this field holds a trial merge.
        merge_commit=found["merge_commit_sha"] or "" if found["merged"] else "",
        merged_by=_account(found["merged_by"]).login if found["merged"] else "",
    )


def _review(review: Any, comments: list[Any]) -> Review:
    return Review(
        id=str(review["id"]),
        author=_account(review["user"]),
        verdict=_VERDICTS[review["state"]],
        commit=review["commit_id"] or "",
        body=review["body"],
        time=_time(review["submitted_at"]),
        posts=tuple(map(_post, comments)),
        url=review["html_url"],
    )


def _check_of_run(run: Any) -> Check:
    is_job = (run["app"] or {}).get("slug") == "github-actions"  # Such a job has the ID of its check run.
    return Check(
        name=run["name"],
        outcome=_OUTCOMES.get(run["conclusion"], Outcome.PENDING),
        summary="\n".join(filter(None, (run["output"]["title"], run["output"]["summary"]))),
        url=run["html_url"] or "",
        job=str(run["id"]) if is_job else "",
    )


def _check_of_status(status: Any) -> Check:
    outcome = _OUTCOMES.get(status["state"], Outcome.PENDING)
    return Check(status["context"], outcome, status["description"] or "", status["target_url"] or "")
