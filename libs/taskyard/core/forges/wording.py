"""What the connector writes on a forge: a pull request's description, and a ticket's status comment."""

import re

from taskyard.core import dependencies, issues, prices
from taskyard.core.forges import pulls, text
from taskyard.core.text import format_duration
from taskyard.v1 import forge_link_pb2 as pb
from taskyard.v1.common_pb2 import Usage
from taskyard.v1.issue_pb2 import Issue

STATUS_MARK = "status"
EDITED_AFTER_HAND_OVER = text.marked(
    STATUS_MARK,
    "**Not started.** This ticket may have been edited since it was handed over, and its author may not "
    "steer the work. Read it again. Then remove and add the label, or mention me again.",
)
# A body has this many characters to spare for what Taskyard puts around an agent's text.
FRAME = 6000
_FACTS = re.compile(r"(?s)<!-- taskyard:facts -->.*?<!-- /taskyard:facts -->")
_HEADING = re.compile(r"(?m)^#{1,6} +(.+?)\s*$")
_LINE_CHARACTERS = 1000


def description(
    link: pb.ForgeLink, reference: str, answer: str, template: str, facts: str, limit: int
) -> str:
    """A new pull request's description. `reference` names the ticket that it closes, if there is one."""
    template = text.closing_nothing(template.strip()[: limit // 4])
    headings = list(_HEADING.finditer(template))
    body = text.fitted(answer, limit - FRAME - len(template))
    if headings and not any(heading[1].casefold() in answer.casefold() for heading in headings):
        body = f"{template[: headings[0].end()].rstrip()}\n\n{body}\n{template[headings[0].end() :]}"
    elif not headings:
        body = f"{body}\n\n{template}"
    # Taskyard's own lines come first, where nothing in the agent's text can swallow them.
    return text.marked(
        link.id, "\n\n".join(filter(None, [reference and f"Closes {reference}", facts, body.strip()]))
    )


def facts(issue: Issue, evidence: pb.Evidence, page: str) -> str:
    """The part of a description that is kept up to date: what was checked, and what it cost."""
    checked = []
    if (own := issue.check_result).commit:
        checked.append(f"Taskyard's check {'passed' if own.passed else 'failed'} at {own.commit[:8]}")
    if evidence.HasField("checks_passed") and (passed := evidence.checks_passed):
        checked.append(f"green at {passed.commit[:8]}: {', '.join(passed.names)}")
    lines = [
        f"- **Done by:** {issue.assignee or issue.workflow}, in {_issue(issue, page)}",
        f"- **Checked:** {text.fitted('; '.join(checked), _LINE_CHARACTERS) or 'nothing has passed yet'}",
        f"- **Cost:** {_cost(issue.usage)}",
    ]
    if below := [each.number for each in issue.unmerged_blockers]:
        lines.append(
            f"- **Builds on:** Taskyard {dependencies.named(below)}, to be merged first. Until then that "
            f"work shows here too; see [this issue's own changes]({page}/changes)."
        )
    return "\n".join(["<!-- taskyard:facts -->", *lines, "<!-- /taskyard:facts -->"])


def with_facts(body: str, current: str) -> str:
    """A description with that part replaced. What people wrote around it stays."""
    return _FACTS.sub(lambda _: current, body, count=1)


def status(issue: Issue, link: pb.ForgeLink, question: str, answer: str, page: str, limit: int) -> str:
    """The one comment on a ticket. It may be public, so it names no machine and quotes no error."""
    pull, said = link.pull_request, ""
    if pull.state == pulls.MERGED and issue.status == issues.COMPLETED:
        state = "**Merged.**"
    elif issue.status == issues.ARCHIVED:
        state = "**Archived** in Taskyard. Nothing more will happen."
    elif link.ticket.stop_message:
        state = f"**Stopped.** {link.ticket.stop_message} To go on, add the label again or mention me."
    elif issue.HasField("takeover"):
        state = "**Taken over** by a person. The agent goes on when they hand it back."
    elif question:
        state, said = "**A question.** Answer it with a comment here.", question
    elif not issue.settled:
        state = "**Working.**" if issue.status == issues.IN_PROGRESS else "**Queued.**"
    elif issue.status == issues.IN_PROGRESS:
        state = "**Waiting** for a person's review of a step, in Taskyard."
    elif not pulls.is_finished(issue):
        state = "**Failed** or cancelled; Taskyard says why. To go on, remove the label and add it again."
    elif pull.state == pulls.OPEN:
        state = f"**In review.** {text.fitted(pull.wait_message, _LINE_CHARACTERS)}"
    elif pull.state == pulls.CLOSED:
        state = "**Closed** without a merge."
    else:
        state, said = "**Finished**, without a pull request.", answer
    footer = [f"[Pull request {pull.number}]({pull.url})" if pull.url else "", _issue(issue, page)]
    parts = [state, " · ".join(filter(None, footer)), text.fitted(said, limit - FRAME)]
    return text.marked(STATUS_MARK, "\n\n".join(filter(None, parts)))


def _issue(issue: Issue, page: str) -> str:
    return f"[Taskyard issue {issue.number}]({page})"


def _cost(usage: Usage) -> str:
    tokens = usage.input_tokens + usage.output_tokens + usage.cache_read_tokens + usage.cache_write_tokens
    amounts = [
        prices.describe(usage, f"${usage.cost_usd:,.2f}"),
        f"{tokens:,} tokens" if tokens else "",
        f"{format_duration(usage.run_time.ToTimedelta())} of work",
    ]
    return ", ".join(filter(None, amounts))
