"""The tables of workflows and steps."""

from sqlalchemy import BigInteger, Integer

from taskyard.core import steps as rules
from taskyard.core.times import micros
from taskyard.task_store.db.kinds import Kind, Row, name_column
from taskyard.task_store.db.schema import Key, index, named_table, record_table
from taskyard.v1 import event_pb2
from taskyard.v1.step_pb2 import Step
from taskyard.v1.workflow_pb2 import Workflow

WORKFLOWS = Kind("workflow", named_table("workflows"), Workflow, name_column, event_pb2.RECORD_KIND_WORKFLOW)


def step_id(issue_id: str, node: str) -> str:
    """The ID of the step that does one node's work on one issue."""
    return f"{issue_id}-{node.lower()}"


def _step_columns(step: Step) -> Row:
    return {
        "issue_id": step.issue_id,
        "position": step.position,
        "status": step.status,
        "ready_in": step.issue_id if rules.is_ready(step) else None,
        "due": micros(step.retry_time) or None,
    }


_steps = record_table("steps", issue_id=Key, position=Integer, status=Integer, ready_in=Key, due=BigInteger)
index(_steps, "issue_id", "status")
index(_steps, "ready_in", "position")
index(_steps, "due")
index(_steps, "workspace_id", "status")
STEPS = Kind("step", _steps, Step, _step_columns, event_pb2.RECORD_KIND_STEP, loop_columns=("due",))
