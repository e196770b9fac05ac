"""What agents spent: a bar a day, stacked by agent, and totals by agent, issue, repository and day."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from starlette.requests import Request
from starlette.responses import Response

from taskyard.gateway.console.formats import HUES, compact, money, spent, tokens
from taskyard.gateway.console.page import page
from taskyard.gateway.upstream import Api
from taskyard.rpc.concurrency import together
from taskyard.v1 import usage_pb2
from taskyard.v1.common_pb2 import Usage
from taskyard.v1.issue_pb2 import GetIssueRequest
from taskyard.v1.usage_pb2 import GetUsageRequest, UsageRow

GRID_LINES = 4
TOP_ISSUES = 10
SPANS = ("7", "30", "90")


@dataclass(frozen=True)
class Measure:
    """Something to chart: how to read it from a row, and how to write it."""

    of: Callable[[UsageRow], float]
    write: Callable[[float], str]
    mark: Callable[[Usage], str] | None = None

    def label(self, row: UsageRow) -> str:
        """A row's figure as text. For money, `mark` shows what is estimated and what has no price."""
        return (self.mark and self.mark(row.usage)) or self.write(self.of(row))


MEASURES = {
    "tokens": Measure(lambda row: tokens(row.usage), compact),
    "cost": Measure(lambda row: row.usage.cost_usd, money, mark=spent),
    "tasks": Measure(lambda row: row.tasks, compact),
}


@dataclass
class Block:
    """One agent's share of a day. `top` and `height` are percentages of the chart's height."""

    day: int
    colour: int
    top: float
    height: float
    caption: str


@dataclass
class Chart:
    """What the template draws. `scale` has the grid lines' labels, from the top down."""

    days: list[date]
    scale: list[str]
    blocks: list[Block]


async def show(request: Request) -> Response:
    """The usage page, for the chosen span and measure."""
    api, query = Api(request), request.query_params
    span = query["days"] if query.get("days") in SPANS else "30"
    measured = query["measure"] if query.get("measure") in MEASURES else "tokens"
    measure, today = MEASURES[measured], datetime.now(UTC).date()
    days = [today - timedelta(days=back) for back in reversed(range(int(span)))]

    def grouped(*groups: "usage_pb2.UsageGroup.ValueType") -> GetUsageRequest:
        return GetUsageRequest(group_by=groups, first_day=days[0].isoformat(), last_day=today.isoformat())

    daily, totals, agents, issues, repositories = await together(
        api.all(grouped(usage_pb2.USAGE_GROUP_DAY, usage_pb2.USAGE_GROUP_AGENT)),
        api.all(grouped(usage_pb2.USAGE_GROUP_DAY)),
        api.all(grouped(usage_pb2.USAGE_GROUP_AGENT)),
        api.all(grouped(usage_pb2.USAGE_GROUP_ISSUE)),
        api.all(grouped(usage_pb2.USAGE_GROUP_REPOSITORY)),
    )
    agents.sort(key=measure.of, reverse=True)
    colours = {row.agent: min(rank, HUES - 1) for rank, row in enumerate(agents)}
    issues.sort(key=measure.of, reverse=True)
    top = [row for row in issues if row.issue_number][:TOP_ISSUES]
    return await page(
        request,
        "usage.html",
        span=span,
        spans=SPANS,
        measured=measured,
        measures=MEASURES,
        overall=api.call(grouped()),
        agents=agents,
        colours=colours,
        days=totals[::-1],
        issues=top + [row for row in issues if not row.issue_number],
        titles=_titles(api, top),
        repositories=sorted(repositories, key=measure.of, reverse=True),
        chart=_chart(days, daily, measure, colours),
    )


async def _titles(api: Api, rows: list[UsageRow]) -> dict[int, str]:
    """The title of each row's issue, unless that has been deleted."""
    found = await together(*(api.find(GetIssueRequest(issue=str(row.issue_number))) for row in rows))
    return {each.issue.number: each.issue.title for each in found if each}


def _chart(days: list[date], rows: list[UsageRow], measure: Measure, colours: dict[str, int]) -> Chart:
    stacks: defaultdict[str, float] = defaultdict(float)
    tops = []
    rows = sorted(rows, key=lambda row: colours.get(row.agent, 0))
    for row in rows:
        stacks[row.day] += measure.of(row)
        tops.append(stacks[row.day])
    step = _round_up((max(tops, default=0) or GRID_LINES) / GRID_LINES)
    percent = 100 / (step * GRID_LINES)
    blocks = [
        Block(
            day=(date.fromisoformat(row.day) - days[0]).days,
            colour=colours.get(row.agent, 0),
            top=100 - top * percent,
            height=measure.of(row) * percent,
            caption=f"{row.day} · {row.agent} · {measure.label(row)}",
        )
        for row, top in zip(rows, tops, strict=True)
    ]
    return Chart(days, [measure.write(step * line) for line in range(GRID_LINES, -1, -1)], blocks)


def _round_up(value: float) -> float:
    """To 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(value))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= value)
