"""A pass over one link: compare the forge with Taskyard, and act on the difference.

A pass remembers nothing. It looks before each change on the forge, and the store takes each piece of news
once, so a pass may be cut off at any point and run again.
"""

from collections.abc import Sequence
from contextlib import suppress

from taskyard.connector.forges import intake, problems
from taskyard.connector.forges.pull_requests import PullPass
from taskyard.connector.forges.sites import Site
from taskyard.core import issues
from taskyard.core.errors import NotFound
from taskyard.core.forges import pulls, tickets, wording
from taskyard.v1 import forge_link_pb2 as pb
from taskyard.v1.comment_pb2 import ListCommentsRequest
from taskyard.v1.issue_pb2 import GetIssueRequest, Issue
from taskyard.v1.task_pb2 import TASK_STATUS_COMPLETED, GetTaskRequest, ListTasksRequest

_OPEN_QUESTIONS_AMONG = 200  # the newest comments


class LinkPass:
    """One pass. Afterwards `link` is the link as it is stored."""

    def __init__(self, site: Site, link: pb.ForgeLink) -> None:
        self.link = link
        self._site, self._client = site, site.client
        self._voices = site.voices(site.tracker)
        self._reading: tickets.Reading | None = None

    def run(self) -> None:
        """Make the pass. A problem with the pull request is raised only once the ticket has had its due."""
        issue, report = self._issue(), self._unchanged()
        is_archived, problem = issue.status == issues.ARCHIVED, None
        # The ticket is read first. If a merge has closed it, the pull request then shows that merge.
        if self.link.ticket.key:
            self._read_ticket(report)
        if self.link.runs and not is_archived:
            report.alert = ""
            half = PullPass(self._site, self.link, issue, report, self._answer_of)
            try:
                half.run(has_question=bool(self._question(issue)))
                problem = half.refusal
            except problems.Problem as error:
                if error.is_general:
                    raise
                problem, report.alert = error, self.link.alert
        if self._send(report):
            issue = self._issue()
        report = self._unchanged()
        if self._reading:
            self._write_ticket(issue, self._reading, report)
        report.at_rest = is_archived or (not problem and self._is_over(issue))
        report.alert = "" if is_archived else report.alert
        self._send(report)
        if problem:
            raise problem

    def _issue(self) -> Issue:
        return self._client.issues.GetIssue(GetIssueRequest(issue=self.link.issue_id)).issue

    def _unchanged(self) -> pb.ReportForgeLinkRequest:
        link = self.link
        report = pb.ReportForgeLinkRequest(link_id=link.id, revision=link.revision, ticket=link.ticket)
        report.alert, report.at_rest = link.alert, link.at_rest
        if link.HasField("pull_request"):
            report.pull_request.CopyFrom(link.pull_request)
        return report

    def _send(self, report: pb.ReportForgeLinkRequest) -> bool:
        if report == self._unchanged():
            return False
        intake.drop_oldest(report.news)
        self.link = self._client.forge_links.ReportForgeLink(report).link
        return True

    def _read_ticket(self, report: pb.ReportForgeLinkRequest) -> None:
        site = self._site
        try:
            ticket = site.tracker.ticket(self.link.ticket.key)
        except (problems.Missing, problems.Moved):
            site.host.project()  # This raises if it is the whole repository that has gone.
            report.ticket.stop_message = tickets.WAS_DELETED
            return
        self._reading = intake.read(site, ticket, self._voices)
        now, news = tickets.follow(
            self.link, self._reading, self._voices, site.set_up_time, lambda: intake.template(site)
        )
        report.ticket.CopyFrom(now)
        report.news.extend(news)

    def _write_ticket(
        self, issue: Issue, reading: tickets.Reading, report: pb.ReportForgeLinkRequest
    ) -> None:
        site, link, key = self._site, self.link, self.link.ticket.key
        answer = self._last_answer(issue) if pulls.is_finished(issue) and not link.runs else ""
        page = f"{site.console_url}/issues/{issue.number}"
        status = wording.status(issue, link, self._question(issue), answer, page, site.server.body_limit)
        intake.show_status(site, key, reading.posts, status, self._voices)
        # A forge closes the ticket by itself only for a merge into its default branch.
        is_done = link.pull_request.state == pulls.MERGED and issue.status == issues.COMPLETED
        if is_done and (done := f"closed:{link.pull_request.number}") not in link.handled:
            if site.tracker.ticket(key).is_open:
                site.tracker.close_ticket(key)
            report.news.add(key=done)
            report.ticket.stop_message = tickets.WAS_CLOSED

    def _is_over(self, issue: Issue) -> bool:
        """Whether only a change of the ticket or a move of the issue could give the link more to do."""
        link = self.link
        if link.pull_request.state == pulls.OPEN or not issue.settled or issue.HasField("takeover"):
            return False
        return not link.ticket.key or bool(link.ticket.stop_message) or issue.status == issues.COMPLETED

    def _question(self, issue: Issue) -> str:
        """The question that a plain reply would answer; empty if none is open."""
        if issue.status == issues.ARCHIVED:
            return ""
        request = ListCommentsRequest(issue=issue.id, newest_first=True, page_size=_OPEN_QUESTIONS_AMONG)
        newest = self._client.comments.ListComments(request).comments
        return next((comment.body for comment in newest if comment.awaits_answer), "")

    def _last_answer(self, issue: Issue) -> str:
        request = ListTasksRequest(issue=issue.id, statuses=[TASK_STATUS_COMPLETED], page_size=1)
        return self._answer_of([task.id for task in self._client.tasks.ListTasks(request).tasks])

    def _answer_of(self, task_ids: Sequence[str]) -> str:
        outputs = []
        for task_id in task_ids:
            with suppress(NotFound):  # Somebody has deleted the task.
                outputs.append(self._client.tasks.GetTask(GetTaskRequest(task=task_id)).task.output.strip())
        return "\n\n".join(filter(None, outputs))
