"""Who is speaking on a forge: the connector itself, a person who may steer, or somebody else."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass

from taskyard.core.forges import text
from taskyard.core.forges.model import Account, Post
from taskyard.core.mentions import TooIntricate, mentions
from taskyard.v1 import forge_link_pb2 as pb

NOTE = pb.FORGE_NEWS_KIND_NOTE
MESSAGE = pb.FORGE_NEWS_KIND_MESSAGE


@dataclass(frozen=True)
class Voices:
    """Tells apart the authors in one repository."""

    own_login: str
    mention: str  # The name that people call the bot by.
    may_write: Callable[[Account], bool]
    barred: Collection[str] = ()  # The logins, in lower case, of people who are disabled or may only read.

    def is_own(self, post: Post) -> bool:
        """Whether the connector wrote it. The account alone does not tell, since it may be a person's too."""
        return self.is_own_account(post.author) and bool(text.mark_of(post.body))

    def is_own_account(self, account: Account) -> bool:
        """Whether this is the account that the connector acts as."""
        return account.login.lower() == self.own_login.lower()

    def may_steer(self, account: Account) -> bool:
        """Whether this is a person with write access."""
        return not account.is_bot and account.login.lower() not in self.barred and self.may_write(account)

    def calls_bot(self, body: str) -> bool:
        """Whether a text mentions the bot, outside code and quotes."""
        try:  # A login may have dots, which an agent's name has not, so a plain name stands in for it.
            return "the-bot" in mentions(self._call.sub("@the-bot", body.replace("@the-bot", "")))
        except TooIntricate:
            return False

    @property
    def _call(self) -> re.Pattern[str]:
        return re.compile(rf"@{re.escape(self.mention)}(?![\w-]|\.\w)", re.IGNORECASE)

    def as_read(self, account: Account, body: str) -> str:
        """A text as the agent is to read it."""
        return text.quoted(body) if self.may_steer(account) else text.untrusted(account.login, body)

    def news_of(
        self, posts: Iterable[Post], handled: Collection[str], *, wake: bool
    ) -> Iterator[pb.ForgeNews]:
        """The comments that are new or edited. With `wake`, a new one by a person who may steer does so."""
        seen = {key.rpartition(":")[0] for key in handled}
        for post in posts:
            key = f"post:{post.id}:{text.digest(post.body)}"
            if key in handled or self.is_own(post) or not post.body.strip():
                continue
            kind, body = NOTE, self.as_read(post.author, post.body)
            if f"post:{post.id}" in seen:
                body = f"An earlier comment now reads:\n\n{body}"
            elif wake and self.may_steer(post.author):
                kind = MESSAGE
                if self.calls_bot(body):  # With any mention left, Taskyard would take it to be for others.
                    body = re.sub(r"(?<![\w\\])@(?=\w)", r"\\@", self._call.sub(self.mention, body))
            yield pb.ForgeNews(key=key, kind=kind, account=post.author.login, body=body)
