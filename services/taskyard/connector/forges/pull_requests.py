"""The code host's half of a pass: opening a pull request, following it, answering in it and merging it."""

import dataclasses
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from taskyard.connector.forges import problems
from taskyard.connector.forges.sites import Site
from taskyard.core import enums
from taskyard.core.forges import pulls, reviews, text, wording
from taskyard.core.forges.model import Post, Pull, Review, Verdict
from taskyard.core.forges.pulls import Move
from taskyard.core.text import headline
from taskyard.v1 import forge_link_pb2 as pb
from taskyard.v1.issue_pb2 import Issue
from taskyard.v1.repository_pb2 import MergeMethod


class PullPass:
    """One look at a link's pull request. What it finds goes into `report`."""

    def __init__(
        self,
        site: Site,
        link: pb.ForgeLink,
        issue: Issue,
        report: pb.ReportForgeLinkRequest,
        answer_of: Callable[[Sequence[str]], str],
    ) -> None:
        # A merge that the forge's rules refused. The rest of the pass goes on.
        self.refusal: problems.Problem | None = None
        self._site, self._host, self._link, self._issue = site, site.host, link, issue
        self._report, self._answer_of = report, answer_of
        self._voices = site.voices(site.host)
        self._page = f"{site.console_url}/issues/{issue.number}"

    def run(self, *, has_question: bool) -> None:
        """Bring the pull request in step with the issue, and the report in step with the pull request."""
        link, report = self._link, self._report
        is_stopped = bool(report.ticket.stop_message)
        is_idle = pulls.is_finished(self._issue) and not has_question
        pull = self._host.pull(link.pull_request.number) if link.pull_request.number else None
        if pull:
            self._note(pull)
        if is_idle and not is_stopped and self._needs_another(pull):
            pull = self._open(pull)
            self._note(pull)
        if pull and (pull.is_open or report.pull_request.state != link.pull_request.state):
            self._follow(pull, is_idle=is_idle, is_stopped=is_stopped)
        is_dropped = report.pull_request.state == pulls.CLOSED and is_idle and not is_stopped
        if is_dropped:
            report.alert = "It was closed without a merge. Ask for other changes, or archive the issue."

    def _needs_another(self, pull: Pull | None) -> bool:
        """Whether the latest run is in no pull request. A rerun, for one, works on a new branch."""
        last = self._link.runs[-1]
        if pull and pull.is_open:
            return pull.branch != last.branch
        return self._report.pull_request.work_commit != last.commit

    def _open(self, former: Pull | None) -> Pull:
        site, link, last = self._site, self._link, self._link.runs[-1]
        if former and former.is_open:
            self._say(
                former, self._host.pull_posts(former.number), "replaced", "The work was started afresh."
            )
            self._host.close_pull(former.number)
        base = last.base_branch or site.repository.base_branch or self._host.project().default_branch
        found = self._host.find_pull(last.branch, base)
        is_ours = found and text.mark_of(found.body) == link.id and f"pull:{found.number}" not in link.handled
        if not (found and (found.is_open or is_ours)):
            reference = link.ticket.key and site.tracker.reference(link.ticket.key)
            facts = wording.facts(self._issue, pb.Evidence(), self._page)
            answer, limit = self._answer_of(last.answer_task_ids), site.server.body_limit
            body = wording.description(link, reference, answer, self._host.template(), facts, limit)
            found = self._host.open_pull(last.branch, base, self._title, body)
        # The description says what these runs did, so they need no comment.
        self._done(f"pull:{found.number}", *(f"answer:{run.task_id}" for run in link.runs))
        return found

    @property
    def _title(self) -> str:
        return text.inert(headline(self._issue.title, 200))

    def _note(self, pull: Pull) -> None:
        """Put the pull request's state in the report, with the latest run that it holds."""
        known, last = self._report.pull_request, self._link.runs[-1]
        if known.number != pull.number:
            known.CopyFrom(pb.PullRequest(repository=self._link.repository, number=pull.number))
        state = pulls.OPEN if pull.is_open else pulls.MERGED if pull.is_merged else pulls.CLOSED
        if state == known.state != pulls.OPEN:
            return
        head = pull.head_commit
        if pull.is_open:
            known.work_commit = last.commit if pull.branch == last.branch else known.work_commit
        else:  # Its branch may have moved on since it ended.
            commits = [commit.id for commit in self._host.commits(pull.number)] or [head]
            held = [run.commit for run in self._link.runs if run.commit in commits]
            head, known.work_commit = commits[-1], held[-1] if held else known.work_commit
            known.wait_message, known.waits_for_person, known.merge_commit = "", False, pull.merge_commit
        if head != known.head_commit:
            known.head_commit = head
            known.head_time.GetCurrentTime()
            known.ClearField("evidence")
        known.state, known.url, known.branch, known.base_branch = (
            state,
            pull.url,
            pull.branch,
            pull.base_branch,
        )
        if pull.is_merged:
            known.evidence.merged.CopyFrom(pb.Fact(commit=head, names=filter(None, [pull.merged_by])))

    def _follow(self, pull: Pull, *, is_idle: bool, is_stopped: bool) -> None:
        host, report, voices = self._host, self._report, self._voices
        known, handled = report.pull_request, set(self._link.handled)
        posts, given = host.pull_posts(pull.number), host.reviews(pull.number)
        wake = pull.is_open and not is_stopped
        report.news.extend(voices.news_of(posts, handled, wake=wake))
        report.news.extend(reviews.news_of(given, voices, handled, wake=wake))
        is_steered = any(
            each.kind not in (pb.FORGE_NEWS_KIND_UNSPECIFIED, pb.FORGE_NEWS_KIND_NOTE) for each in report.news
        )
        checks = host.checks(known.head_commit)
        situation = pulls.Situation(
            self._issue,
            self._site.repository,
            self._link,
            dataclasses.replace(pull, head_commit=known.head_commit),
            datetime.now(UTC),
            checks=checks,
            base_checks=host.checks(pull.base_branch) if pulls.failed(checks) else (),
            approvers=reviews.with_verdict(given, voices, Verdict.APPROVED, known.head_commit),
            objectors=reviews.with_verdict(given, voices, Verdict.CHANGES_REQUESTED, known.head_commit),
            is_busy=is_steered or not is_idle,
            is_stopped=is_stopped,
        )
        evidence = pulls.evidence(situation)
        if pull.is_merged:
            evidence.merged.CopyFrom(known.evidence.merged)
        known.evidence.CopyFrom(evidence)
        self._answer(pull, posts, given)
        body = wording.with_facts(pull.body, wording.facts(self._issue, evidence, self._page))
        if not text.is_same(body, pull.body):
            host.edit_pull(pull.number, body)
        if pull.is_open:
            self._move(situation)

    def _move(self, it: pulls.Situation) -> None:
        move, message = pulls.next_move(it)
        if move == Move.MERGE:
            move, message = self._merge(it.pull)
        elif move in (Move.FIX_CHECKS, Move.FIX_CONFLICT):
            feedback = pulls.conflict_feedback(it.pull)
            if move == Move.FIX_CHECKS:
                failures = pulls.failed(it.checks)
                logs = [self._host.log_end(check) for check in failures[: pulls.LOGS_PER_FIX]]
                feedback = pulls.checks_feedback(it.pull, failures, logs)
            key = pulls.fix_key(move, it.pull.head_commit)
            self._report.news.add(key=key, kind=pb.FORGE_NEWS_KIND_FIX, body=feedback)
        message, known = text.quoted(message)[:2000], self._report.pull_request
        known.wait_message, known.waits_for_person = message, move in (Move.ASK, Move.ALERT)
        self._report.alert = message if move == Move.ALERT else ""

    def _merge(self, pull: Pull) -> tuple[Move, str]:
        method = enums.word(MergeMethod.DESCRIPTOR, self._site.repository.merge)
        ticket = self._link.ticket.key and self._site.tracker.reference(self._link.ticket.key)
        if method != "squash":  # The commits' own messages then reach the base branch.
            closed = {
                name for each in self._host.commits(pull.number) for name in text.closed_by(each.message)
            }
            if others := sorted(closed - {ticket}):
                return Move.ALERT, f"Its commits' messages would close {', '.join(others)}. Merge it by hand."
        try:
            self._host.merge(pull.number, pull.head_commit, method, f"{self._title} (#{pull.number})")
        except problems.Protected as refusal:
            self.refusal = refusal
            return Move.ALERT, f"The rules of {pull.base_branch} forbid the merge. {refusal.remedy}"
        except problems.Refused:
            return Move.WAIT, "It is approved and green, and the forge is not yet ready to merge it."
        self._note(merged := self._host.pull(pull.number))
        return Move.WAIT, "" if merged.is_merged else "The forge is merging it."

    def _answer(self, pull: Pull, posts: Sequence[Post], given: Sequence[Review]) -> None:
        """Post what each follow-up answered: in the threads that it names, and the rest as one comment."""
        done = {*self._link.handled, *(each.key for each in self._report.news)}
        in_threads = {
            text.mark_of(p.body) for review in given for p in review.posts if self._voices.is_own(p)
        }
        for run in self._link.runs:
            if (key := f"answer:{run.task_id}") in done:
                continue
            general, replies = reviews.split_answer(self._answer_of(run.answer_task_ids), given)
            for post, reply in replies:
                if (mark := f"{key}:{post.id}") not in in_threads:
                    self._host.reply(pull.number, post, self._marked(mark, reply))
            if general:
                self._say(pull, posts, key, general)
            self._done(key)

    def _say(self, pull: Pull, posts: Sequence[Post], mark: str, body: str) -> None:
        if not any(self._voices.is_own(post) and text.mark_of(post.body) == mark for post in posts):
            self._host.add_pull_post(pull.number, self._marked(mark, body))

    def _marked(self, mark: str, body: str) -> str:
        return text.marked(mark, text.fitted(body, self._site.server.body_limit - wording.FRAME))

    def _done(self, *keys: str) -> None:
        self._report.news.extend(pb.ForgeNews(key=key) for key in keys if key not in self._link.handled)
