"""The tables of subscriptions, notifiers and the audit."""

from sqlalchemy import BigInteger

from taskyard.task_store.db import paging
from taskyard.task_store.db.kinds import Kind, name_column
from taskyard.task_store.db.schema import Key, index, journal_table, named_table
from taskyard.v1.event_pb2 import RECORD_KIND_NOTIFIER
from taskyard.v1.notifier_pb2 import Notifier
from taskyard.v1.subscription_pb2 import Subscription


def position_of(cursor: str) -> int:
    """The place in the journal that a cursor stands for."""
    return int(paging.decode(cursor, int, int)[0])


# It has no events of its own, since each acknowledgement would then give its consumer another.
SUBSCRIPTIONS = Kind(
    "subscription",
    named_table("subscriptions", position=BigInteger),
    Subscription,
    lambda subscription: {**name_column(subscription), "position": position_of(subscription.cursor)},
    watched=True,
)

audit = journal_table("audit", actor=Key, issue_id=Key)
index(audit, "workspace_id", "position")
index(audit, "issue_id", "position")

NOTIFIERS = Kind("notifier", named_table("notifiers"), Notifier, name_column, RECORD_KIND_NOTIFIER)
