"""The first schema."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def table(name: str, key: str, /, **columns: Any) -> None:
    op.create_table(
        name,
        sa.Column(key, KEY if key == "id" else SERIAL, primary_key=True),
        sa.Column("workspace_id", KEY, nullable=False),
        sa.Column("created", sa.BigInteger, nullable=False),
        *(sa.Column(column, kind) for column, kind in columns.items()),
        sa.Column("body", sa.LargeBinary, nullable=False),
        sqlite_autoincrement=key != "id",
    )


def index(table: str, *columns: str, unique: bool = False) -> None:
    present = None if columns[0] in ("workspace_id", "created") else sa.text(f"{columns[0]} IS NOT NULL")
    name = "_".join([table, "by", *columns]).replace("_id", "")
    op.create_index(name, table, list(columns), unique=unique, sqlite_where=present, postgresql_where=present)


def upgrade() -> None:
    if op.get_context().dialect.name == "postgresql":
        op.execute(sa.schema.CreateSequence(sa.Sequence("turns")))
    table("workspaces", "id", name=KEY)
    index("workspaces", "workspace_id", "name", unique=True)
    table("agents", "id", name=KEY)
    index("agents", "workspace_id", "name", unique=True)
    table("repositories", "id", name=KEY, url=KEY)
    index("repositories", "workspace_id", "name", unique=True)
    table("chats", "id", name=KEY)
    index("chats", "workspace_id", "name", unique=True)
    table("workflows", "id", name=KEY)
    index("workflows", "workspace_id", "name", unique=True)
    table("autopilots", "id", name=KEY, due=sa.BigInteger)
    index("autopilots", "due")
    index("autopilots", "workspace_id", "name", unique=True)
    table("autopilot_runs", "id", autopilot_id=KEY, active_for=KEY, delivery_id=KEY, issue_id=KEY)
    index("autopilot_runs", "active_for")
    index("autopilot_runs", "autopilot_id", "created")
    index("autopilot_runs", "delivery_id", "autopilot_id")
    index("autopilot_runs", "issue_id")
    table("webhooks", "id", autopilot_id=KEY)
    table("credentials", "id", token_id=KEY, name=KEY)
    table("receipts", "id")
    index("receipts", "created")
    table("runtimes", "id", name=KEY, online_in=KEY, due=sa.BigInteger)
    index("runtimes", "due")
    index("runtimes", "online_in")
    table("links", "id", heard=sa.BigInteger, left_at=sa.BigInteger, online_in=KEY)
    table(
        "tasks",
        "id",
        agent=KEY,
        status=sa.Integer,
        source=sa.Integer,
        issue_id=KEY,
        chat_id=KEY,
        step_id=KEY,
        chain_id=KEY,
        lane=KEY,
        route=KEY,
        rank=sa.Integer,
        search=sa.Text,
    )
    index("tasks", "chain_id")
    index("tasks", "chat_id", "created")
    index("tasks", "issue_id", "status")
    index("tasks", "lane", "created")
    index("tasks", "route", "rank", "created")
    index("tasks", "workspace_id", "agent", "created")
    index("tasks", "workspace_id", "created")
    index("tasks", "workspace_id", "status", "created")
    table("lines", "id", awaited_in=KEY, tied_to=KEY)
    index("lines", "awaited_in")
    index("lines", "tied_to")
    table("claims", "id", runtime_id=KEY, task_id=KEY, due=sa.BigInteger)
    index("claims", "runtime_id")
    table(
        "issues",
        "id",
        number=sa.BigInteger,
        status=sa.Integer,
        assignee=KEY,
        workflow=KEY,
        author_kind=sa.Integer,
        due=sa.BigInteger,
        search=sa.Text,
    )
    index("issues", "due")
    index("issues", "workspace_id", "created")
    index("issues", "workspace_id", "number", unique=True)
    index("issues", "workspace_id", "status", "created")
    table(
        "steps", "id", issue_id=KEY, position=sa.Integer, status=sa.Integer, ready_in=KEY, due=sa.BigInteger
    )
    index("steps", "due")
    index("steps", "issue_id", "status")
    index("steps", "ready_in", "position")
    table("comments", "id", thread_id=KEY, agent=KEY, asked_by=KEY, open_in=KEY)
    index("comments", "asked_by")
    index("comments", "open_in")
    index("comments", "thread_id", "created")
    table("inbox", "id", kind=sa.Integer, subject_id=KEY, issue_id=KEY, unread_in=KEY)
    index("inbox", "issue_id")
    index("inbox", "subject_id")
    index("inbox", "unread_in", "created")
    index("inbox", "workspace_id", "created")
    table("spending", "id", day=KEY, agent=KEY, issue_number=sa.BigInteger)
    index("spending", "workspace_id", "day", "agent")
    table("uploads", "id", checkpoint_id=KEY, task_id=KEY, line_id=KEY, attempt_time=sa.BigInteger)
    index("uploads", "checkpoint_id")
    index("uploads", "created")
    index("uploads", "line_id", "attempt_time", "created")
    index("uploads", "task_id")
    op.create_table(
        "chunks",
        sa.Column("upload_id", KEY, primary_key=True),
        sa.Column("part", KEY, primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    table("events", "position", kind=sa.Integer, record_id=KEY, issue_id=KEY, chat_id=KEY)
    index("events", "issue_id", "position")
    index("events", "workspace_id", "position")
    table("logs", "position", task_id=KEY, attempt=sa.Integer, sequence=sa.BigInteger)
    index("logs", "task_id", "attempt", "sequence", unique=True)
    index("logs", "task_id", "position")
    op.create_table(
        "marks", sa.Column("name", KEY, primary_key=True), sa.Column("value", sa.BigInteger, nullable=False)
    )
