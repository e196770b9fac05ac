"""Keeping one forge in step: which repositories and links to look at when, and what went wrong.

Polling alone is enough. Events and webhooks only move a job forward.
"""

import time
from collections.abc import Iterable
from datetime import UTC, timedelta

from taskyard.client import paged
from taskyard.connector.forges import intake, problems
from taskyard.connector.forges.agenda import Agenda, Job
from taskyard.connector.forges.interface import Server
from taskyard.connector.forges.passes import LinkPass
from taskyard.connector.forges.sites import Site
from taskyard.connector.workers import Worker
from taskyard.core import errors, people
from taskyard.core.forges.addresses import path_on_forge
from taskyard.core.forges.model import Ticket
from taskyard.core.forges.pulls import OPEN
from taskyard.v1 import event_pb2
from taskyard.v1.forge_link_pb2 import ForgeLink, ListForgeLinksRequest
from taskyard.v1.forge_pb2 import Forge, ForgeHealth, ForgeProblem, GetForgeRequest, ReportForgeRequest
from taskyard.v1.person_pb2 import ListPeopleRequest
from taskyard.v1.repository_pb2 import ListRepositoriesRequest

_POLL_SECONDS = 30
_POLLS_PER_INSPECTION = 40
# A link is looked at less often the longer it has been quiet, down to once in this many polls.
_MOST_POLLS_PER_PASS = 10
# A forge may list a change a little after the time that it gives it.
_OVERLAP = timedelta(seconds=30)
_REPORT_SECONDS = 60
_SET_UP = Job("set_up", "")
# These are Taskyard's refusals of one job. Any other of its errors ends the worker, which then starts afresh.
_REFUSALS = (errors.FailedPrecondition, errors.InvalidArgument, errors.NotFound, errors.PermissionDenied)


class Poller:
    """The work of the connector that holds a forge's lease. One that takes over starts with a new one."""

    def __init__(self, worker: Worker[Forge], server: Server) -> None:
        self._worker, self._client, self._forge, self._server = worker, worker.client, worker.record, server
        self._interval = self._forge.poll_interval.ToTimedelta().total_seconds() or _POLL_SECONDS
        self._agenda = Agenda()
        self._sites: dict[str, Site] = {}
        self._login = ""
        self._problems: dict[Job, ForgeProblem] = {}
        self._paused_until = 0.0
        self._tickets: dict[Job, Ticket] = {}  # Those that a scan has just found.
        self._changes: dict[Job, tuple[int, float]] = {}  # For each link, its revision and since when.
        self._health = self._client.forges.GetForge(GetForgeRequest(forge=self._forge.id)).forge.health
        self._read_times = {name: each.ToDatetime(UTC) for name, each in self._health.read_times.items()}
        self._reported_at = -float("inf")
        self._agenda.hurry(_SET_UP)

    def seconds_to_next(self) -> float:
        """How long there is nothing to do."""
        return max(self._agenda.seconds_to_next(), self._paused_until - time.monotonic())

    def notice(self, events: Iterable[event_pb2.Event]) -> None:
        """Move forward the jobs that these events bear on."""
        issue_ids = set()
        for event in events:
            if event.issue_id:
                issue_ids.add(event.issue_id)
            elif event.kind in (event_pb2.RECORD_KIND_REPOSITORY, event_pb2.RECORD_KIND_PERSON):
                self._agenda.hurry(_SET_UP)
            elif event.record_id == self._forge.id:
                self._nudge(event.message.lower())
        for issue_id in issue_ids:
            self._agenda.hurry(Job("issue", "", issue_id))

    def _nudge(self, path: str) -> None:
        for name in (name for name, site in self._sites.items() if site.path.lower() == path):
            self._agenda.hurry(Job("scan", name))
            for job in self._agenda.jobs():
                if job.kind == "link" and job.repository == name:
                    self._agenda.add(job)

    def step(self) -> None:
        """Do the next job, if one is due, and tell the store how the forge is."""
        if self.seconds_to_next() <= 0 and (job := self._agenda.take()):
            self._attempt(job)
        self._report()

    def _attempt(self, job: Job) -> None:
        try:
            self._do(job)
        except errors.Aborted:  # The issue moved meanwhile.
            self._agenda.add(job)
        except problems.Problem as problem:
            self._failed(job, problem, problem.remedy, is_general=problem.is_general)
        except _REFUSALS as error:
            self._failed(job, error, "", is_general=error.reason.startswith(("SECRET_", "HOST_")))
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            self._worker.log.exception("could not understand the forge", job=job)
            cause = problems.Broken(f"The connector could not understand the forge's answer: {error!r}.")
            self._failed(job, cause, cause.remedy, is_general=False)
        else:
            self._problems.pop(job, None)

    def _failed(self, job: Job, error: errors.TaskyardError, remedy: str, *, is_general: bool) -> None:
        """Note a problem, and have the job tried again later. A general problem holds up all jobs."""
        problem = ForgeProblem(reason=error.reason, message=error.message, remedy=remedy)
        problem.repository = "" if is_general else job.repository
        if self._problems.get(job) != problem:
            self._worker.log.warning("held up", repository=job.repository, cause=error.message)
        self._problems[job] = problem
        if not is_general:
            self._agenda.add(job, self._pause_of(job))
            return
        pause = min(self._interval, _POLL_SECONDS)
        if isinstance(error, problems.RateLimited):
            pause = (error.until - self._server.api.now()).total_seconds()
        self._paused_until = time.monotonic() + pause
        self._agenda.add(job)  # It goes behind the others, in case it is the only one that fails.

    def _do(self, job: Job) -> None:
        if job == _SET_UP:
            self._set_up()
        elif job.kind == "issue":
            for link in self._links(issue=job.key, active_only=True):
                self._agenda.hurry(Job("link", link.repository, job.key))
        elif site := self._sites.get(job.repository):
            work = {"inspect": self._inspect, "scan": self._scan, "ticket": self._ticket, "link": self._link}
            work[job.kind](site, job)

    def _set_up(self) -> None:
        """Read the records afresh, and look at everything that is new among them."""
        forge, client = self._forge, self._client
        self._login = self._server.account().login
        barred = {
            login.lower()
            for person in paged(client.people.ListPeople, ListPeopleRequest(page_size=1000))
            for name, login in person.accounts.items()
            if name.lower() == forge.name.lower() and not people.can_act(person)
        }
        before, self._sites = self._sites, {}
        for each in paged(client.repositories.ListRepositories, ListRepositoriesRequest(page_size=1000)):
            if each.forge != forge.name:
                continue
            known = before.get(each.name)
            if known and (known.repository, known.own_login, known.barred) == (each, self._login, barred):
                self._sites[each.name] = known
                continue
            path, server, console = (
                path_on_forge(forge.url, each.url),
                self._server,
                self._worker.settings.console_url,
            )
            halves = server.tracker(path), server.code_host(path)
            self._sites[each.name] = Site(
                client, console, forge, server, self._login, barred, each, path, *halves
            )
            self._agenda.add(Job("inspect", each.name))
            self._agenda.add(Job("scan", each.name, "labelled"))
        for link in self._links(active_only=True):
            self._agenda.add(Job("link", link.repository, link.issue_id))
        self._agenda.add(_SET_UP, self._interval * _POLLS_PER_INSPECTION)

    def _inspect(self, site: Site, job: Job) -> None:
        site.host.project()
        self._agenda.add(job, self._interval * _POLLS_PER_INSPECTION)

    def _scan(self, site: Site, job: Job) -> None:
        """Find the tickets that have changed. The first scan also finds those that were labelled long ago."""
        name, label = job.repository, site.repository.intake.label
        if not site.repository.HasField("intake"):
            return
        since = self._read_times.get(name) or site.set_up_time - _OVERLAP
        began = self._server.api.now()
        found = site.tracker.labelled_tickets(label) if job.key and label else []
        changed = site.tracker.changed_tickets(since)
        for ticket in (*found, *changed):
            self._tickets[each := Job("ticket", name, ticket.key)] = ticket
        # The newest go first, since the others may only be found again because of the overlap.
        for ticket in sorted((*found, *changed), key=lambda ticket: ticket.update_time, reverse=True):
            each = Job("ticket", name, ticket.key)
            (self._agenda.add if job.key or each in self._problems else self._agenda.hurry)(each)
        # The time moves only with news, so that an idle repository is asked the same question each time.
        self._read_times[name] = max(since, began - _OVERLAP) if changed else since
        self._agenda.add(Job("scan", name), self._interval)

    def _ticket(self, site: Site, job: Job) -> None:
        ticket = self._tickets.pop(job, None)
        if links := self._links(repository=job.repository, ticket=job.key):
            self._agenda.add(Job("link", job.repository, links[0].issue_id))
            return
        try:
            ticket = ticket or site.tracker.ticket(job.key)
        except problems.Missing:
            site.host.project()  # This raises unless it is only the ticket that has gone.
            return
        if link := intake.take_in(site, ticket):
            self._agenda.add(Job("link", job.repository, link.issue_id))

    def _link(self, site: Site, job: Job) -> None:
        for link in self._links(repository=job.repository, issue=job.key):
            one = LinkPass(site, link)
            try:
                one.run()
            finally:
                if self._changes.get(job, (None,))[0] != one.link.revision:
                    self._changes[job] = one.link.revision, time.monotonic()
            pull = one.link.pull_request
            if one.link.at_rest:
                del self._changes[job]
            else:
                is_awaited = pull.state == OPEN and not pull.waits_for_person
                self._agenda.add(job, self._interval if is_awaited else self._pause_of(job))

    def _pause_of(self, job: Job) -> float:
        quiet = time.monotonic() - self._changes[job][1] if job in self._changes else 0
        return min(max(self._interval, quiet / _MOST_POLLS_PER_PASS), self._interval * _MOST_POLLS_PER_PASS)

    def _links(self, **wanted: str | bool) -> list[ForgeLink]:
        request = ListForgeLinksRequest(forge=self._forge.id, page_size=1000, **wanted)  # type: ignore[arg-type]
        return list(paged(self._client.forge_links.ListForgeLinks, request))

    def _report(self) -> None:
        # The store words a missing agent or workflow itself, and knows at once when it is back.
        found = (each for each in self._problems.values() if each.reason != "BAD_INTAKE")
        distinct = list({(each.repository, each.reason): each for each in found}.values())
        is_known = (list(self._health.problems), self._health.account) == (distinct, self._login)
        if is_known and time.monotonic() < self._reported_at + _REPORT_SECONDS:
            return
        health = ForgeHealth(
            account=self._login, problems=distinct, requests_left=self._server.api.requests_left
        )
        # A repository's time is stored only once all the tickets found up to then have been dealt with.
        behind = {job.repository for job in self._agenda.jobs() if job.kind == "ticket"}
        for name, moment in self._read_times.items():
            if name not in behind and (name in self._sites or not self._sites):
                health.read_times[name].FromDatetime(moment)
            elif name in behind and name in self._health.read_times:
                health.read_times[name].CopyFrom(self._health.read_times[name])
        self._client.forges.ReportForge(ReportForgeRequest(forge=self._forge.id, health=health))
        self._health, self._reported_at = health, time.monotonic()
