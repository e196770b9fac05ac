"""A workflow's graph, drawn down the margin like a git history."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence

from rich.text import Text

from taskyard.cli import terminal, views
from taskyard.cli.terminal import Part
from taskyard.core.text import headline
from taskyard.v1 import step_pb2
from taskyard.v1.step_pb2 import Step

Needs = Mapping[str, Sequence[str]]

_NODE = "●"
_WIDEST = 12  # A drawing with more lanes than this is harder to read than a list of each node's dependencies.
_MARKS = {
    step_pb2.STEP_STATUS_PENDING: "○",
    step_pb2.STEP_STATUS_DONE: "✓",
    step_pb2.STEP_STATUS_FAILED: "✗",
    step_pb2.STEP_STATUS_CANCELLED: "✗",
}


def _in_order(needs: Needs) -> list[str]:
    """As listed, but each node after those that it needs."""
    places = {node: place for place, node in enumerate(needs)}
    waiting = {node: len(needed) for node, needed in needs.items()}
    followers = defaultdict(list)
    for node, needed in needs.items():
        for source in needed:
            followers[source].append(node)
    ready, order = [(places[node], node) for node in needs if not waiting[node]], []
    while ready:
        order.append(heapq.heappop(ready)[1])
        for follower in followers[order[-1]]:
            waiting[follower] -= 1
            if not waiting[follower]:
                heapq.heappush(ready, (places[follower], follower))
    return order


def _junction(lane: int, left: int, right: int, goes_on: bool) -> str:
    glyphs = "├┼┤" if goes_on else "╰┴╯"
    return glyphs[0 if lane == left else 2 if lane == right else 1]


def margins(needs: Needs) -> list[tuple[str, str, str]] | None:
    """For each node: its name, its row of the drawing, and the row beneath. None if it is too wide to draw.

    A lane runs down from a node to the last one that needs it.
    """
    unmet = Counter(source for needed in needs.values() for source in needed)
    lanes: list[str | None] = [None] * _WIDEST
    drawn = []
    for node in _in_order(needs):
        sources = [lanes.index(source) for source in needs[node]]
        unmet.subtract(needs[node])
        lanes = [source if source and unmet[source] else None for source in lanes]
        free = [lane for lane in (*sorted(sources), *range(_WIDEST)) if not lanes[lane]]
        if not free:
            return None
        own = free[0]
        left, right = min([own, *sources]), max([own, *sources])
        row = ""
        for lane, source in enumerate(lanes):
            joined = "─" if left <= lane < right else " "
            passing = "│" if source else joined
            row += (
                _NODE
                if lane == own
                else _junction(lane, left, right, bool(source))
                if lane in sources
                else passing
            )
            row += joined
        lanes[own] = node if unmet[node] else None
        drawn.append((node, row.rstrip(), " ".join("│" if source else " " for source in lanes).rstrip()))
    return drawn


def draw(needs: Needs, mark: Callable[[str], Part], cells: Callable[[str], list[Part]]) -> Text:
    """Draw a graph with a row for each node: its mark, then its cells. One that is too wide is listed."""
    if (drawn := margins(needs)) is None:
        return terminal.columns([mark(node), *cells(node), (", ".join(needs[node]), "dim")] for node in needs)
    rows: list[list[Part]] = []
    for node, row, beneath in drawn:
        before, _, after = row.partition(_NODE)
        rows.append([terminal.text((before, "dim"), mark(node), (after, "dim")), *cells(node)])
        rows.append([(beneath, "dim"), *[""] * (len(rows[-1]) - 1)])
    return terminal.columns(rows[:-1])


def step_note(step: Step, *, with_standing: bool = True) -> str:
    """What a step's status leaves out: its retries, its rejections, what it waits for and its error."""
    standing_says_more = step.status != step_pb2.STEP_STATUS_FAILED and not step.waiting_for
    notes = [
        step.retry_count and f"retry {step.retry_count} of {step.max_retries}",
        step.review_count and f"rejected {views.count(step.review_count, 'time')}",
        step.waiting_for and f"waits for {', '.join(step.waiting_for)}",
        headline(step.error_message),
        with_standing and standing_says_more and views.standing(step.standing).plain,
    ]
    return "; ".join(str(note) for note in notes if note)


def draw_steps(steps: Sequence[Step]) -> Text:
    """Draw an issue's steps, each with its status, its agent and its latest task."""
    by_node = {step.node: step for step in steps}

    def mark(node: str) -> Part:
        step = by_node[node]
        return _MARKS.get(step.status, _NODE), views.COLOURS.get(views.cell(step, "status").plain, "")

    def cells(node: str) -> list[Part]:
        step = by_node[node]
        return [
            (node, "bold"),
            views.cell(step, "status"),
            step.agent,
            (views.short(step.task_id), "dim"),
            step_note(step),
        ]

    return draw({step.node: step.needs for step in steps}, mark, cells)
