"""Wake-ups. They only save waiting: whoever waits also looks again now and then."""

import asyncio
import contextlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

EVERYTHING = "*"
_PAYLOAD_BYTES = 7000  # PostgreSQL's notifications stop at 8,000


def events_topic(workspace_id: str) -> str:
    return f"events:{workspace_id}"


def task_topic(task_id: str) -> str:
    return f"task:{task_id}"


@dataclass
class News:
    """What one commit may be of interest for."""

    topics: set[str] = field(default_factory=set)
    work: bool = False
    offered: bool = False  # whether this replica's own runtimes have been offered that work
    due_in: int | None = None
    effects: list[Callable[[], object]] = field(default_factory=list)  # run here, after the commit

    def __bool__(self) -> bool:
        return bool(self.topics or self.work or self.due_in is not None)

    def encode(self) -> str:
        topics = list(self.topics) if sum(len(t) + 4 for t in self.topics) < _PAYLOAD_BYTES else [EVERYTHING]
        return json.dumps([topics, self.work, self.due_in])

    @classmethod
    def decode(cls, payload: str) -> "News":
        topics, work, due_in = json.loads(payload)
        return cls(set(topics), work, due_in=due_in)


class Hub:
    """Passes news to this replica's watchers. Used on the event loop only."""

    def __init__(self) -> None:
        self._watchers: dict[str, set[asyncio.Event]] = defaultdict(set)
        self.on_news: Callable[[News], None] = lambda _: None

    def publish(self, news: News) -> None:
        self.on_news(news)
        for topic in self._watchers if EVERYTHING in news.topics else news.topics & self._watchers.keys():
            for woken in self._watchers[topic]:
                woken.set()

    @contextlib.contextmanager
    def watching(self, topic: str) -> Iterator[asyncio.Event]:
        woken = asyncio.Event()
        self._watchers[topic].add(woken)
        try:
            yield woken
        finally:
            self._watchers[topic].discard(woken)
            if not self._watchers[topic]:
                del self._watchers[topic]
