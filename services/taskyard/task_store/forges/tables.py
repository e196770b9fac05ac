"""The tables of links, of forges' webhooks and of loans."""

from taskyard.internal.v1.forges_pb2 import ForgeWebhook
from taskyard.task_store.db.kinds import Kind, Row, folded
from taskyard.task_store.db.schema import Key, index, record_table
from taskyard.v1.credential_pb2 import Loan
from taskyard.v1.forge_link_pb2 import ForgeLink


def _link_columns(link: ForgeLink) -> Row:
    return {
        "forge": folded(link.forge),
        "repository": folded(link.repository),
        "ticket": link.ticket.key or None,
        "issue_id": link.issue_id,
        "active_in": None if link.at_rest else link.workspace_id,
    }


_links = record_table("forge_links", forge=Key, repository=Key, ticket=Key, issue_id=Key, active_in=Key)
index(_links, "workspace_id", "forge", "repository", "ticket", unique=True, only_with="ticket")
index(_links, "issue_id")
index(_links, "active_in", "created")
# A link has no events of its own. What matters of it is copied to its issue, which has.
LINKS = Kind("forge link", _links, ForgeLink, _link_columns)

# A forge's webhook has the ID of its forge.
FORGE_WEBHOOKS = Kind("forge webhook", record_table("forge_webhooks"), ForgeWebhook)

# A loan lasts for seconds, so its table stays too small to need an index.
LOANS = Kind(
    "loan",
    record_table("loans", waits_for=Key),
    Loan,
    lambda loan: {"waits_for": None if loan.sealed or loan.refusal else loan.forge_id},
    watched=True,
)
