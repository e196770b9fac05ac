"""The calls on links: taking in a ticket, and the connector's reports."""

from google.protobuf.message import Message
from sqlalchemy import ColumnElement

from taskyard.core import issues as rules
from taskyard.core import limits
from taskyard.core.errors import Aborted, FailedPrecondition, InvalidArgument
from taskyard.core.remedies import Remedy
from taskyard.task_store.access import agents, forges, repositories
from taskyard.task_store.calls import checks, lookup
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.handlers import rpc
from taskyard.task_store.db.kinds import folded
from taskyard.task_store.db.paging import page
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.forges import following, news
from taskyard.task_store.forges.tables import LINKS
from taskyard.task_store.issues import api as issues
from taskyard.task_store.issues import assignee
from taskyard.task_store.issues.driver import driver
from taskyard.task_store.issues.queries import find_issue
from taskyard.task_store.issues.tables import ISSUES
from taskyard.task_store.threads import inbox
from taskyard.v1 import forge_link_pb2 as pb
from taskyard.v1.inbox_pb2 import INBOX_KIND_PULL_REQUEST
from taskyard.v1.issue_pb2 import CreateIssueRequest, Issue
from taskyard.v1.repository_pb2 import RepositoryRef

_PART_BYTES = 64 * limits.KIB


@rpc
def take_in_ticket(tx: Tx, caller: Caller, request: pb.TakeInTicketRequest) -> pb.TakeInTicketResponse:
    """Make a ticket's one issue, with the thread so far, and start it."""
    repository = repositories.CATALOG.find(tx, caller.workspace_id, request.repository)
    if not repository.HasField("intake"):
        raise FailedPrecondition(f"The repository {repository.name} has no `intake`.", "NO_INTAKE")
    checks.text("ticket.key", request.ticket.key, 100, required=True)
    _check_parts(request.ticket)
    intake, key = repository.intake, request.ticket.key
    where = {"forge": folded(repository.forge), "repository": folded(repository.name), "ticket": key}
    if link := tx[LINKS].first(workspace_id=caller.workspace_id, **where):
        return pb.TakeInTicketResponse(link=link)
    if problem := following.intake_problem(tx, repository):
        raise FailedPrecondition(problem.message, problem.reason)
    wanted = Issue(title=request.title, description=request.description, workflow=intake.workflow)
    wanted.key = f"{repository.forge}/{repository.name}/{key}"
    wanted.repositories.append(RepositoryRef(name=repository.name))
    person = news.person_behind(tx, caller, repository.forge, request.account)
    issue = tx[ISSUES][issues.create_issue(tx, person, CreateIssueRequest(issue=wanted)).issue.id]
    link = following.new_link(tx, issue, repository, request.ticket)
    for each in request.news:
        news.apply(tx, caller, link, issue, each, only_notes=True)
    following.save(tx, link, issue)
    if issue.status == rules.DRAFT and intake.workflow:
        driver(tx).start(tx, issue)
    elif issue.status == rules.DRAFT:
        assignee.assign(tx, issue, agents.CATALOG.find(tx, caller.workspace_id, intake.agent).name)
    return pb.TakeInTicketResponse(link=link)


@rpc
def list_forge_links(tx: Tx, caller: Caller, request: pb.ListForgeLinksRequest) -> pb.ListForgeLinksResponse:
    """Give a page of links, oldest first."""
    c, workspace_id = LINKS.c, caller.workspace_id
    wanted: list[ColumnElement[bool]] = [
        (c.active_in if request.active_only else c.workspace_id) == workspace_id
    ]
    if request.forge:
        wanted.append(c.forge == folded(forges.CATALOG.find(tx, workspace_id, request.forge).name))
    if request.issue:
        wanted.append(c.issue_id == find_issue(tx, workspace_id, request.issue).id)
    if request.repository:
        wanted.append(c.repository == folded(request.repository))
    if request.ticket:
        wanted.append(c.ticket == request.ticket.replace("\0", ""))
    found, token = page(tx[LINKS], request, wanted)
    return pb.ListForgeLinksResponse(links=found, next_page_token=token)


@rpc
def report_forge_link(
    tx: Tx, caller: Caller, request: pb.ReportForgeLinkRequest
) -> pb.ReportForgeLinkResponse:
    """Take in how a ticket and a pull request stand, and apply what is new, all in one commit."""
    if not (link := lookup.by_id(tx[LINKS], caller.workspace_id, request.link_id)):
        raise lookup.not_found("forge link", request.link_id, "forge")
    if request.revision != link.revision:
        raise Aborted("The link has changed since you read it; read it again.", "STALE_LINK")
    if request.ticket.key != link.ticket.key:
        raise InvalidArgument("ticket.key: a link keeps its ticket.")
    _check_parts(request.ticket, request.pull_request)
    issue, before = tx[ISSUES][link.issue_id], pb.ForgeLink.FromString(link.SerializeToString())
    checks.copy_fields(pb.ForgeLink(ticket=request.ticket), link, ["ticket"] if link.ticket.key else [])
    if request.HasField("pull_request"):
        link.pull_request.CopyFrom(request.pull_request)
        link.pull_request.repository = link.repository
    link.at_rest = request.at_rest
    news.follow_states(tx, caller, before, link, issue)
    for each in request.news:
        news.apply(tx, caller, link, issue, each, only_notes=issue.status == rules.ARCHIVED)
    _alert(tx, link, issue, request.alert)
    following.save(tx, link, issue)
    return pb.ReportForgeLinkResponse(link=link)


def _check_parts(*parts: Message) -> None:
    for part in parts:
        checks.size(part.DESCRIPTOR.name, part.ByteSize(), _PART_BYTES)


def _alert(tx: Tx, link: pb.ForgeLink, issue: Issue, alert: str) -> None:
    checks.text("alert", alert, _PART_BYTES)
    if alert == link.alert:
        return
    link.alert = alert
    inbox.dealt_with(tx, subject_id=link.id)
    if alert:
        inbox.tell(
            tx,
            INBOX_KIND_PULL_REQUEST,
            issue,
            subject_id=link.id,
            title=f"The pull request of issue {issue.number} needs a person: {issue.title}",
            message=f"{alert}\n{link.pull_request.url}",
            remedy=Remedy.DISMISS_ITEM,
        )
