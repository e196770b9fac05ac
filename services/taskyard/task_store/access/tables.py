"""The tables of workspaces, tokens, agents and repositories."""

from sqlalchemy import BigInteger, Column, Table

from taskyard.core.times import micros
from taskyard.internal.v1.records_pb2 import Credential, SignIn
from taskyard.task_store.db.kinds import Kind, Row, folded, name_column
from taskyard.task_store.db.schema import Key, index, metadata, named_table, record_table
from taskyard.v1 import event_pb2
from taskyard.v1.agent_pb2 import Agent
from taskyard.v1.forge_pb2 import Forge
from taskyard.v1.person_pb2 import Person
from taskyard.v1.price_pb2 import Price
from taskyard.v1.repository_pb2 import Repository
from taskyard.v1.skill_pb2 import Skill
from taskyard.v1.workspace_pb2 import Workspace

WORKSPACES = Kind(
    "workspace", named_table("workspaces"), Workspace, name_column, event_pb2.RECORD_KIND_WORKSPACE
)


def _credential_columns(credential: Credential) -> Row:
    token = credential.token
    return {
        "token_id": token.id,
        "name": folded(token.name),
        "maker_id": token.maker_id or None,
        "person": token.person or None,
    }


_credentials = record_table("credentials", token_id=Key, name=Key, maker_id=Key, person=Key)
index(_credentials, "maker_id")
CREDENTIALS = Kind("token", _credentials, Credential, _credential_columns)

# These rows are written without a turn, so they are apart from the tokens' own.
token_uses = Table(
    "token_uses",
    metadata,
    Column("id", Key, primary_key=True),
    Column("workspace_id", Key, nullable=False),
    Column("used", BigInteger, nullable=False),
)

PEOPLE = Kind("person", named_table("people"), Person, name_column, event_pb2.RECORD_KIND_PERSON)

SIGN_INS = Kind(
    "session",
    record_table("sign_ins", person=Key, maker_id=Key, expires=BigInteger),
    SignIn,
    lambda each: {"person": each.person, "maker_id": each.maker_id, "expires": micros(each.expire_time)},
)

AGENTS = Kind("agent", named_table("agents"), Agent, name_column, event_pb2.RECORD_KIND_AGENT)

SKILLS = Kind("skill", named_table("skills"), Skill, name_column, event_pb2.RECORD_KIND_SKILL)

PRICES = Kind("price", named_table("prices"), Price, name_column, event_pb2.RECORD_KIND_PRICE)

FORGES = Kind("forge", named_table("forges"), Forge, name_column, event_pb2.RECORD_KIND_FORGE)

REPOSITORIES = Kind(
    "repository",
    named_table("repositories", url=Key),
    Repository,
    lambda repository: {**name_column(repository), "url": repository.url},
    event_pb2.RECORD_KIND_REPOSITORY,
)
