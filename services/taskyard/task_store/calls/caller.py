"""Who is calling."""

from dataclasses import dataclass

from taskyard.v1 import common_pb2, token_pb2
from taskyard.v1.common_pb2 import Author


@dataclass(frozen=True)
class Caller:
    """What a call's token proves, and the workspace that the call is for."""

    kind: token_pb2.TokenKind.ValueType
    name: str
    workspace_id: str
    task_id: str = ""  # This is set when an agent calls with its attempt's token.
    token_id: str = ""  # This is empty for an attempt's token, which is not stored.
    expiry: int = 0  # When the token stops working; zero for never.

    @property
    def author(self) -> Author:
        """The caller, as comments and verdicts name it."""
        kind = common_pb2.AUTHOR_KIND_AGENT if self.task_id else common_pb2.AUTHOR_KIND_PERSON
        return Author(kind=kind, name=self.name, task_id=self.task_id)


ANONYMOUS = Caller(token_pb2.TOKEN_KIND_UNSPECIFIED, "", "")
SYSTEM = Author(kind=common_pb2.AUTHOR_KIND_SYSTEM, name="Taskyard")
