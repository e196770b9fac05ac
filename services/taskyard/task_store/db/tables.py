"""The tables that every layer writes through a transaction: events, and the records that were set aside."""

from sqlalchemy import Integer

from taskyard.internal.v1.records_pb2 import SetAside
from taskyard.task_store.db.kinds import Kind
from taskyard.task_store.db.schema import Key, index, journal_table, record_table

# Events are written in their workspace's turn, so within a workspace they are in the order of commits.
events = journal_table("events", kind=Integer, record_id=Key, issue_id=Key, chat_id=Key)
index(events, "workspace_id", "position")
index(events, "issue_id", "position")

SET_ASIDE = Kind("record that was set aside", record_table("set_aside"), SetAside)
