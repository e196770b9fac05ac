"""GitLab, which calls a repository a project and a pull request a merge request."""

import base64
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import quote

import httpx

from taskyard.connector.forges import problems
from taskyard.connector.forges.api import Api, Redirected
from taskyard.connector.forges.gitlab_notes import (
    account_of,
    is_comment,
    notes_of,
    post_of,
    reviews_of,
    time_of,
)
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
)
from taskyard.v1.forge_pb2 import Forge

_DEVELOPER = 30  # The lowest role that may push.
# A comment moves an issue's `updated_at` only if that is older than this.
_TOUCH_INTERVAL = timedelta(minutes=1)
_EDIT = re.compile("changed the description|changed title from|marked the (checklist item|task)")
_TEMPLATES = [f".gitlab/merge_request_templates/{name}.md" for name in ("Default", "default")]
_OUTCOMES = {"success": Outcome.PASSED, "skipped": Outcome.PASSED, "failed": Outcome.FAILED}
# The values of `detailed_merge_status` that pass by themselves, or that the connector acts on elsewhere.
_NOT_READY = {"unchecked", "checking", "preparing", "approvals_syncing", "ci_still_running", "merge_time"}
_NOT_READY |= {"conflict", "draft_status", "not_open"}


class GitLab(Server):
    """A GitLab server, reached with a personal, group or project access token."""

    body_limit = 1_000_000

    def __init__(self, forge: Forge, http: httpx.Client, secrets: Callable[[str], str]) -> None:
        self._site = forge.url
        root = api_root(forge)
        # Unlike GitLab's own `PRIVATE-TOKEN`, this header is dropped at a redirect to another host.
        self.api = Api(http, root, lambda: {"authorization": f"Bearer {secrets(forge.token_secret)}"})

    def account(self) -> Account:
        return account_of(self.api.get("/user"))

    def tracker(self, path: str) -> Tracker:
        return _Tickets(self.api, self._site, path)

    def code_host(self, path: str) -> CodeHost:
        return _Pulls(self.api, self._site, path)


class _Project:
    """What both halves share."""

    def __init__(self, api: Api, site: str, path: str) -> None:
        self._api, self._path, self._page = api, path, f"{site}/{path}/-"
        self._root = f"/projects/{quote(path, safe='')}"

    def may_write(self, account: Account) -> bool:
        with suppress(problems.Missing):
            if account.id:
                member = self._api.get(f"{self._root}/members/all/{account.id}")
                return bool(member["access_level"] >= _DEVELOPER and member["state"] == "active")
        return False

    def _list(self, path: str, **query: str) -> list[Any]:
        return self._api.pages(self._root + path, per_page=100, **query)


class _Tickets(_Project, Tracker):
    def changed_tickets(self, since: datetime) -> list[Ticket]:
        return self._tickets(updated_after=f"{since.astimezone(UTC) - _TOUCH_INTERVAL:%Y-%m-%dT%H:%M:%SZ}")

    def labelled_tickets(self, label: str) -> list[Ticket]:
        return [each for each in self._tickets(state="opened", labels=label) if each.has_label(label)]

    def _tickets(self, **query: str) -> list[Ticket]:
        found = {each["iid"]: each for each in self._list("/issues", **query)}
        return [_ticket(found[number]) for number in sorted(found)]

    def ticket(self, key: str) -> Ticket:
        return _ticket(self._api.get(f"{self._root}/issues/{key}"))

    def labelling(self, key: str, label: str) -> Labelling | None:
        events = self._list(f"/issues/{key}/resource_label_events")
        for event in sorted(events, key=lambda event: event["id"], reverse=True):
            is_added = event["action"] == "add" and event["label"]  # A deleted label is null.
            if is_added and event["label"]["name"].casefold() == label.casefold():
                return Labelling(str(event["id"]), account_of(event["user"]), time_of(event["created_at"]))
        return None

    def edit_time(self, ticket: Ticket) -> datetime:
        edits = (note for note in self._notes(ticket.key) if note["system"] and _EDIT.search(note["body"]))
        return max((time_of(note["created_at"]) for note in edits), default=ticket.create_time)

    def posts(self, key: str) -> list[Post]:
        return [post_of(note, f"{self._page}/issues/{key}") for note in self._notes(key) if is_comment(note)]

    def _notes(self, key: str) -> list[Any]:
        return self._list(f"/issues/{key}/notes", order_by="created_at", sort="asc")

    def add_post(self, key: str, body: str) -> None:
        self._api.send("POST", f"{self._root}/issues/{key}/notes", {"body": body})

    def edit_post(self, key: str, post_id: str, body: str) -> None:
        self._api.send("PUT", f"{self._root}/issues/{key}/notes/{post_id}", {"body": body})

    def delete_post(self, key: str, post_id: str) -> None:
        self._api.send("DELETE", f"{self._root}/issues/{key}/notes/{post_id}")

    def close_ticket(self, key: str) -> None:
        self._api.send("PUT", f"{self._root}/issues/{key}", {"state_event": "close"})


class _Pulls(_Project, CodeHost):
    def project(self) -> Project:
        try:
            found = self._api.get(self._root)
        except Redirected as moved:  # The new address has only the project's number, not its name.
            found = self._api.get(f"/projects/{moved.location.rpartition('/projects/')[2]}")
        if (path := found["path_with_namespace"]).lower() != self._path.lower():
            raise problems.Moved(f"{self._path} is now {path}.")
        if found.get("archived"):
            raise problems.NoRights(f"{self._path} is archived.", "Unarchive it, or delete its record.")
        if not self.may_write(account_of(self._api.get("/user"))):
            raise problems.NoRights(
                f"The account may not write to {self._path}.",
                "Give the account the role Developer or higher, and its token the scope `api`.",
            )
        return Project(path, found["default_branch"])

    def template(self) -> str:
        if setting := self._api.get(self._root).get("merge_requests_template"):
            return str(setting)
        for path in _TEMPLATES:
            with suppress(problems.Missing):
                file = self._api.get(f"{self._root}/repository/files/{quote(path, safe='')}", ref="HEAD")
                return base64.b64decode(file["content"]).decode("utf-8-sig", errors="replace")
        return ""

    def find_pull(self, branch: str, base_branch: str) -> Pull | None:
        found = self._list("/merge_requests", source_branch=branch, target_branch=base_branch)
        own = [_pull(each) for each in found if each["source_project_id"] == each["target_project_id"]]
        return max(own, key=lambda each: (each.is_open, each.number), default=None)

    def pull(self, number: int) -> Pull:
        return _pull(self._api.get(self._of(number)))

    def open_pull(self, branch: str, base_branch: str, title: str, body: str) -> Pull:
        request = {"source_branch": branch, "target_branch": base_branch, "title": title, "description": body}
        return _pull(self._api.send("POST", f"{self._root}/merge_requests", request))

    def edit_pull(self, number: int, body: str) -> None:
        self._api.send("PUT", self._of(number), {"description": body})

    def close_pull(self, number: int) -> None:
        self._api.send("PUT", self._of(number), {"state_event": "close"})

    def commits(self, number: int) -> list[Commit]:
        newest_first = self._list(f"/merge_requests/{number}/commits")
        return [Commit(each["id"], each["message"]) for each in reversed(newest_first)]

    def pull_posts(self, number: int) -> list[Post]:
        notes = (note for note in self._notes(number) if is_comment(note) and not note["position"])
        return [post_of(note, f"{self._page}/merge_requests/{number}") for note in notes]

    def add_pull_post(self, number: int, body: str) -> None:
        self._api.send("POST", f"{self._of(number)}/notes", {"body": body})

    def reviews(self, number: int) -> list[Review]:
        now = self._api.now()  # This is taken first, so that a slow answer does not look like a pause.
        notes, versions = self._notes(number), self._list(f"/merge_requests/{number}/versions")
        approvals = self._api.get(f"{self._of(number)}/approvals")["approved_by"]
        approvers = [each["user"]["username"] for each in approvals]
        return list(reviews_of(notes, versions, approvers, f"{self._page}/merge_requests/{number}", now))

    def _notes(self, number: int) -> list[Any]:
        return notes_of(self._list(f"/merge_requests/{number}/discussions"))

    def reply(self, number: int, post: Post, body: str) -> None:
        self._api.send("POST", f"{self._of(number)}/discussions/{post.thread}/notes", {"body": body})

    def checks(self, revision: str) -> list[Check]:
        # For a branch's name, GitLab would list no statuses.
        commit = self._api.get(f"{self._root}/repository/commits/{quote(revision, safe='')}")["id"]
        statuses = sorted(self._list(f"/repository/commits/{commit}/statuses"), key=lambda each: each["id"])
        return list({each["name"]: _check(each) for each in statuses}.values())

    def log_end(self, check: Check) -> str:
        return self._api.log_end(f"{self._root}/jobs/{check.job}/trace")

    def merge(self, number: int, commit: str, method: str, title: str) -> None:
        _check_mergeable(self._api.get(self._of(number)), commit)
        _check_method(self._api.get(self._root), method)
        message = re.sub(rf"\(#{number}\)$", f"(!{number})", title)  # With `#`, it would name an issue.
        messages = {"merge_commit_message": message, "squash_commit_message": message}
        try:
            self._api.send(
                "PUT", f"{self._of(number)}/merge", {"sha": commit, "squash": method == "squash", **messages}
            )
        except problems.BadToken as error:  # GitLab answers 401 to an account that may not merge.
            raise problems.Protected(f"The account may not merge !{number} into its base branch.") from error

    def _of(self, number: int) -> str:
        return f"{self._root}/merge_requests/{number}"


def _check_mergeable(found: Any, commit: str) -> None:
    """GitLab's own refusal of a merge gives no cause, so the cause is looked up first."""
    name, status = f"!{found['iid']}", found["detailed_merge_status"]
    if found["sha"] != commit or status in _NOT_READY:
        raise problems.Refused(f"Commit {commit[:8]} is not the head of {name}, or cannot be merged yet.")
    if status != "mergeable":
        raise problems.Protected(f"GitLab does not let {name} be merged: {status}.")
    # A pipeline for merged results runs on a commit of its own, so it is not among the head's checks.
    pipeline = (found.get("head_pipeline") or {}).get("status", "success")
    if pipeline not in ("success", "skipped"):
        problem = problems.Protected if pipeline in ("failed", "canceled", "manual") else problems.Refused
        raise problem(f"The pipeline of {name} has the status {pipeline}.")


def _check_method(project: Any, method: str) -> None:
    """A project's settings decide how GitLab merges, and they would silently override the request."""
    unsquashed = "rebase" if project["merge_method"] == "ff" else "merge"
    allowed = {"always": ["squash"], "never": [unsquashed]}.get(
        project["squash_option"], ["squash", unsquashed]
    )
    if method not in allowed:
        raise problems.Protected(
            f"The project's settings do not allow the method {method}.",
            f"Set the repository's `merge` to {' or '.join(allowed)}, or change those settings.",
        )


def _ticket(issue: Any) -> Ticket:
    return Ticket(
        key=str(issue["iid"]),
        url=issue["web_url"],
        title=issue["title"],
        body=issue["description"] or "",
        author=account_of(issue["author"]),
        labels=tuple(issue["labels"]),
        is_open=issue["state"] == "opened",
        create_time=time_of(issue["created_at"]),
        update_time=time_of(issue["updated_at"]),
    )


def _pull(found: Any) -> Pull:
    is_open, is_merged = found["state"] in ("opened", "locked"), found["state"] == "merged"
    # A fast-forward makes no commit of its own.
    last_commit = found["merge_commit_sha"] or found["squash_commit_sha"] or found["sha"]
    return Pull(
        number=found["iid"],
        url=found["web_url"],
        body=found["description"] or "",
        branch=found["source_branch"],
        base_branch=found["target_branch"],
        head_commit=found["sha"],
        is_open=is_open,
        is_draft=found["draft"],
        has_conflict=is_open and found["has_conflicts"],
        is_merged=is_merged,
        merge_commit=last_commit if is_merged else "",
        merged_by=account_of(found["merge_user"]).login if is_merged else "",
    )


def _check(status: Any) -> Check:
    outcome = Outcome.PASSED if status["allow_failure"] else _OUTCOMES.get(status["status"], Outcome.PENDING)
    # A job has the ID of its status. A status from another CI system then simply has no log.
    return Check(
        status["name"], outcome, status["description"] or "", status["target_url"] or "", str(status["id"])
    )
