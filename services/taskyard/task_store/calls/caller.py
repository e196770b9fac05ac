"""Who is calling."""

from dataclasses import dataclass

from taskyard.task_store.db import transaction
from taskyard.v1 import common_pb2, token_pb2
from taskyard.v1.common_pb2 import Author


@dataclass(frozen=True)
class Caller:
    """What a call's token proves, and the workspace that the call is for."""

    kind: token_pb2.TokenKind.ValueType
    name: str
    workspace_id: str
    task_id: str = ""  # This is set when an agent calls with its attempt's token.
    token_id: str = ""  # The stored token that it holds, or that its session came from.
    expiry: int = 0  # Nothing that it makes may outlive this moment; zero for no limit.
    person: str = ""  # The name of the person who calls, unless the token is nobody's.
    via: str = ""  # The integration that calls on that person's behalf.
    in_every_workspace: bool = False
    secret_hash: str = ""

    @property
    def author(self) -> Author:
        """The caller, as comments, verdicts, events and the audit name it."""
        kind = common_pb2.AUTHOR_KIND_PERSON
        if self.task_id:
            kind = common_pb2.AUTHOR_KIND_AGENT
        elif self.kind in (token_pb2.TOKEN_KIND_INTEGRATION, token_pb2.TOKEN_KIND_SIGN_IN):
            kind = common_pb2.AUTHOR_KIND_INTEGRATION
        elif self.kind == token_pb2.TOKEN_KIND_UNSPECIFIED:
            return SYSTEM
        return Author(kind=kind, name=self.name, task_id=self.task_id, person=self.person, via=self.via)


ANONYMOUS = Caller(token_pb2.TOKEN_KIND_UNSPECIFIED, "", "")
SYSTEM = transaction.SYSTEM
