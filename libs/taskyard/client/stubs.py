"""The generated stubs, each loaded when it is first used. Loading all would slow every command's start."""

from __future__ import annotations

import functools
import importlib
from typing import TYPE_CHECKING, Any

from taskyard.client.calls import Calls

if TYPE_CHECKING:
    from taskyard.v1.agent_pb2_grpc import AgentServiceStub
    from taskyard.v1.attachment_pb2_grpc import AttachmentServiceStub
    from taskyard.v1.autopilot_pb2_grpc import AutopilotServiceStub
    from taskyard.v1.chat_pb2_grpc import ChatServiceStub
    from taskyard.v1.comment_pb2_grpc import CommentServiceStub
    from taskyard.v1.config_pb2_grpc import ConfigServiceStub
    from taskyard.v1.credential_pb2_grpc import CredentialServiceStub
    from taskyard.v1.event_pb2_grpc import EventServiceStub
    from taskyard.v1.forge_link_pb2_grpc import ForgeLinkServiceStub
    from taskyard.v1.forge_pb2_grpc import ForgeServiceStub
    from taskyard.v1.inbox_pb2_grpc import InboxServiceStub
    from taskyard.v1.issue_pb2_grpc import IssueServiceStub
    from taskyard.v1.log_pb2_grpc import LogServiceStub
    from taskyard.v1.notifier_pb2_grpc import NotifierServiceStub
    from taskyard.v1.person_pb2_grpc import PersonServiceStub
    from taskyard.v1.price_pb2_grpc import PriceServiceStub
    from taskyard.v1.repository_pb2_grpc import RepositoryServiceStub
    from taskyard.v1.runtime_pb2_grpc import RuntimeServiceStub
    from taskyard.v1.session_pb2_grpc import SessionServiceStub
    from taskyard.v1.skill_pb2_grpc import SkillServiceStub
    from taskyard.v1.status_pb2_grpc import StatusServiceStub
    from taskyard.v1.step_pb2_grpc import StepServiceStub
    from taskyard.v1.subscription_pb2_grpc import SubscriptionServiceStub
    from taskyard.v1.takeover_pb2_grpc import TakeoverServiceStub
    from taskyard.v1.task_pb2_grpc import TaskServiceStub
    from taskyard.v1.token_pb2_grpc import TokenServiceStub
    from taskyard.v1.usage_pb2_grpc import UsageServiceStub
    from taskyard.v1.work_pb2_grpc import WorkServiceStub
    from taskyard.v1.workflow_pb2_grpc import WorkflowServiceStub
    from taskyard.v1.workspace_pb2_grpc import WorkspaceServiceStub


def _stub(proto: str) -> Any:
    """An attribute for the stub of the service in one proto file: `ChatServiceStub` for `chat`."""

    def load(stubs: Stubs) -> Any:
        module = importlib.import_module(f"taskyard.v1.{proto}_pb2_grpc")
        return getattr(module, f"{proto.title().replace('_', '')}ServiceStub")(stubs._calls)

    return functools.cached_property(load)


class Stubs:
    """One attribute for each service of the API."""

    _calls: Calls

    agents: AgentServiceStub = _stub("agent")
    attachments: AttachmentServiceStub = _stub("attachment")
    autopilots: AutopilotServiceStub = _stub("autopilot")
    chats: ChatServiceStub = _stub("chat")
    comments: CommentServiceStub = _stub("comment")
    config: ConfigServiceStub = _stub("config")
    credentials: CredentialServiceStub = _stub("credential")
    events: EventServiceStub = _stub("event")
    forge_links: ForgeLinkServiceStub = _stub("forge_link")
    forges: ForgeServiceStub = _stub("forge")
    inbox: InboxServiceStub = _stub("inbox")
    issues: IssueServiceStub = _stub("issue")
    logs: LogServiceStub = _stub("log")
    notifiers: NotifierServiceStub = _stub("notifier")
    people: PersonServiceStub = _stub("person")
    prices: PriceServiceStub = _stub("price")
    repositories: RepositoryServiceStub = _stub("repository")
    runtimes: RuntimeServiceStub = _stub("runtime")
    sessions: SessionServiceStub = _stub("session")
    skills: SkillServiceStub = _stub("skill")
    status: StatusServiceStub = _stub("status")
    steps: StepServiceStub = _stub("step")
    subscriptions: SubscriptionServiceStub = _stub("subscription")
    takeovers: TakeoverServiceStub = _stub("takeover")
    tasks: TaskServiceStub = _stub("task")
    tokens: TokenServiceStub = _stub("token")
    usage: UsageServiceStub = _stub("usage")
    work: WorkServiceStub = _stub("work")
    workflows: WorkflowServiceStub = _stub("workflow")
    workspaces: WorkspaceServiceStub = _stub("workspace")
