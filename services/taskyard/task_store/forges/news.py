"""What a forge's news does to an issue."""

import dataclasses
from contextlib import suppress

from google.protobuf.field_mask_pb2 import FieldMask

from taskyard.core import access, limits, times
from taskyard.core import issues as rules
from taskyard.core.branches import tip
from taskyard.core.errors import FailedPrecondition, NotFound, PermissionDenied
from taskyard.core.forges.pulls import MERGED
from taskyard.core.people import can_act, is_person
from taskyard.core.text import shorten
from taskyard.task_store.access import agents
from taskyard.task_store.access.tables import PEOPLE
from taskyard.task_store.calls import checks
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues import api as issues
from taskyard.task_store.issues import landing, status, stopping
from taskyard.task_store.issues.driver import driver
from taskyard.task_store.issues.work import IssueThread, person_stepped_in
from taskyard.task_store.queue.tasks.queries import open_tasks
from taskyard.task_store.threads import inbox, questions, waking
from taskyard.v1 import forge_link_pb2 as pb
from taskyard.v1 import issue_pb2
from taskyard.v1.comment_pb2 import COMMENT_KIND_MESSAGE, COMMENT_KIND_NOTE
from taskyard.v1.common_pb2 import AUTHOR_KIND_INTEGRATION, Author
from taskyard.v1.issue_pb2 import Issue
from taskyard.v1.task_pb2 import TASK_SOURCE_FOLLOW_UP

_FINISHED = (rules.REVIEW_PENDING, rules.COMPLETED)


def person_behind(tx: Tx, connector: Caller, forge: str, login: str) -> Caller:
    """The person who has this account, or else a member who is known only as `login@forge`."""
    checks.text("account", login, 255, required=True)
    caller = dataclasses.replace(connector, kind=access.MEMBER, name=f"{login}@{forge}", person="", via=forge)
    for person in tx[PEOPLE].by(limit=None, workspace_id=connector.workspace_id):
        if (forge.lower(), login.lower()) in (
            (f.lower(), name.lower()) for f, name in person.accounts.items()
        ):
            if not can_act(person):
                raise PermissionDenied(f"{person.name} may not hand out or steer work.", "NOT_ALLOWED")
            return dataclasses.replace(caller, name=person.name, person=person.name)
    return caller


def apply(
    tx: Tx, connector: Caller, link: pb.ForgeLink, issue: Issue, news: pb.ForgeNews, *, only_notes: bool
) -> None:
    """Apply one piece of news, unless the link has had it."""
    checks.text("news.key", news.key, 255, required=True)
    checks.text("news.body", news.body, limits.COMMENT_BYTES)
    if news.key in link.handled:
        return
    link.handled.append(news.key)
    if news.kind == pb.FORGE_NEWS_KIND_NOTE:
        author = Author(kind=AUTHOR_KIND_INTEGRATION, name=f"{news.account[:255]}@{link.forge}")
        waking.store(tx, IssueThread(issue), author, news.body, COMMENT_KIND_NOTE)
    elif only_notes or not news.kind:
        return
    elif news.kind == pb.FORGE_NEWS_KIND_FIX:
        link.fixes += 1
        _send_back(tx, issue, Author(kind=AUTHOR_KIND_INTEGRATION, name=link.forge), news.body)
    else:
        link.fixes = 0
        _steer(tx, person_behind(tx, connector, link.forge, news.account), link, issue, news)


def _steer(tx: Tx, person: Caller, link: pb.ForgeLink, issue: Issue, news: pb.ForgeNews) -> None:
    match news.kind:
        case pb.FORGE_NEWS_KIND_MESSAGE if not (issue.workflow and issue.status in _FINISHED):
            waking.post(tx, IssueThread(issue), person.author, news.body, COMMENT_KIND_MESSAGE)
        # A finished workflow has no later step that would read a comment.
        case pb.FORGE_NEWS_KIND_MESSAGE | pb.FORGE_NEWS_KIND_REVIEW:
            _send_back(tx, issue, person.author, news.body)
        case pb.FORGE_NEWS_KIND_EDIT:
            edited = Issue(id=issue.id, title=news.title, description=news.body)
            mask = FieldMask(paths=["title", "description"])
            issues.update_issue(tx, person, issue_pb2.UpdateIssueRequest(issue=edited, update_mask=mask))
        case pb.FORGE_NEWS_KIND_START if (
            issue.status == rules.COMPLETED and link.pull_request.state == MERGED
        ):
            _send_back(tx, issue, person.author, "The ticket was handed over again. Do what is left of it.")
        case pb.FORGE_NEWS_KIND_START:
            # There may be nothing to go on with, or no room under the cap. The issue then stays as it is.
            with suppress(FailedPrecondition, NotFound):
                stopping.continue_issue(tx, person, issue_pb2.ContinueIssueRequest(issue=issue.id))


def _send_back(tx: Tx, issue: Issue, author: Author, feedback: str) -> None:
    """Give feedback to the assignee, or to a workflow's last steps, whatever the issue is doing."""
    thread = IssueThread(issue)
    comment = waking.store(tx, thread, author, feedback, COMMENT_KIND_MESSAGE)
    if is_person(author):
        person_stepped_in(tx, issue)
    if issue.HasField("plan") and issue.status in (*_FINISHED, rules.IN_PROGRESS):
        status.move(tx, issue, rules.IN_PROGRESS)
        status.move(tx, issue, rules.CHANGES_REQUESTED)
        driver(tx).request_changes(tx, issue, issue.plan.leaves, shorten(feedback, limits.FEEDBACK_BYTES))
    elif agent := agents.CATALOG.named(tx, issue.workspace_id, issue.assignee):
        questions.close(tx, questions.still_open(tx, issue.id, agent.name))
        task = waking.wake(tx, thread, comment, agent.name, TASK_SOURCE_FOLLOW_UP)
        if task and issue.status == rules.REVIEW_PENDING:
            status.move(tx, issue, rules.CHANGES_REQUESTED)


def follow_states(tx: Tx, connector: Caller, before: pb.ForgeLink, link: pb.ForgeLink, issue: Issue) -> None:
    """Complete an issue whose work was merged, or stop one whose ticket was closed or unlabelled."""
    if issue.status == rules.ARCHIVED:
        return
    pull, forge = link.pull_request, dataclasses.replace(connector, name=link.forge)
    was = (before.pull_request.number, before.pull_request.state)
    if pull.state == MERGED and was != (pull.number, MERGED):
        by = ", ".join(pull.evidence.merged.names) or "Somebody"
        waking.post_notice(
            tx, IssueThread(issue), f"{by} merged {pull.url} at commit {pull.head_commit[:8]}."
        )
        if link.runs and link.runs[-1].commit == pull.work_commit:
            _complete(tx, forge, link, issue)
    elif link.ticket.stop_message and not before.ticket.stop_message and issue.status != rules.COMPLETED:
        stopping.cancel_issue(tx, forge, issue_pb2.CancelIssueRequest(issue=issue.id))
        waking.post_notice(tx, IssueThread(issue), link.ticket.stop_message)


def _complete(tx: Tx, forge: Caller, link: pb.ForgeLink, issue: Issue) -> None:
    """Record the merge. With several repositories, only the last pull request's completes the issue."""
    pull = link.pull_request
    for share in issue.work.repositories:
        if tip(share) == pull.work_commit:
            merge = issue_pb2.Merge(repository=share.name, commit=pull.work_commit, author=forge.author)
            merge.base_branch, merge.base_commit = pull.base_branch, pull.merge_commit
            merge.time.CopyFrom(times.timestamp(tx.now))
            landing.note_merge(tx, issue, merge)
    if any(each.state != MERGED for each in issue.pull_requests if each.repository != link.repository):
        return
    if open_tasks(tx, issue_id=issue.id) or questions.still_open(tx, issue.id):
        stopping.cancel_issue(tx, forge, issue_pb2.CancelIssueRequest(issue=issue.id))
    for step in rules.WAYS_TO_COMPLETED.get(issue.status, ()):
        status.move(tx, issue, step)
    inbox.dealt_with(tx, issue_id=issue.id, kind=inbox.FAILURE)
