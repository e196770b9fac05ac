"""Wake-ups. They only save waiting: whoever waits also looks again now and then."""

import asyncio
import contextlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

EVERYTHING = "*"  # The topic that wakes every watcher.
EVERY_WORKSPACE = "*"  # Its turn excludes all others, for the rare change that is not one workspace's alone.

_PAYLOAD_BYTES = 7000  # PostgreSQL's notifications stop at 8,000 bytes.


def events_topic(workspace_id: str) -> str:
    """The topic of a workspace's events. The topic of a single record is its ID."""
    return f"events:{workspace_id}"


@dataclass
class News:
    """Whom one commit should wake."""

    topics: set[str] = field(default_factory=set)
    work_in: str = ""  # The workspace in which tasks may be ready to start.
    offered: bool = False  # Whether this replica's own runtimes have been offered those tasks.
    due_in: int | None = None
    effects: list[Callable[[], object]] = field(default_factory=list)  # These run on this replica alone.
    notes: list[Callable[[], object]] = field(default_factory=list)  # These follow once messages have left.

    def __bool__(self) -> bool:
        return bool(self.topics or self.work_in or self.due_in is not None)

    def encode(self) -> str:
        """Write the news for other replicas."""
        topics = list(self.topics) if sum(len(t) + 4 for t in self.topics) < _PAYLOAD_BYTES else [EVERYTHING]
        return json.dumps([topics, self.work_in, self.due_in])

    @classmethod
    def decode(cls, payload: str) -> "News":
        """Read another replica's news. One of release 0.1.0 says only whether there is work, not where."""
        topics, work_in, due_in = json.loads(payload)
        return cls(set(topics), EVERY_WORKSPACE if work_in is True else work_in or "", due_in=due_in)


class Hub:
    """Passes news to this replica's watchers. Used on the event loop only."""

    def __init__(self) -> None:
        self._watchers: dict[str, set[asyncio.Event]] = defaultdict(set)
        self.on_news: Callable[[News], None] = lambda _: None

    def publish(self, news: News) -> None:
        """Wake those who watch the news's topics."""
        self.on_news(news)
        for topic in self._watchers if EVERYTHING in news.topics else news.topics & self._watchers.keys():
            for woken in self._watchers[topic]:
                woken.set()

    @contextlib.contextmanager
    def watching(self, topic: str) -> Iterator[asyncio.Event]:
        """Give an event that is set whenever there is news on the topic during the block."""
        woken = asyncio.Event()
        self._watchers[topic].add(woken)
        try:
            yield woken
        finally:
            self._watchers[topic].discard(woken)
            if not self._watchers[topic]:
                del self._watchers[topic]
