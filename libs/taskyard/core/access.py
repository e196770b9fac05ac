"""Who may call what. An RPC that is missing here is refused to everyone."""

from taskyard.v1 import token_pb2 as pb

OPERATOR = pb.TOKEN_KIND_OPERATOR
MEMBER = pb.TOKEN_KIND_MEMBER
VIEWER = pb.TOKEN_KIND_VIEWER
RUNTIME = pb.TOKEN_KIND_RUNTIME
ATTEMPT = pb.TOKEN_KIND_ATTEMPT

_GRANTS: dict[tuple[int, ...], str] = {
    (OPERATOR,): "CreateWorkspace DeleteWorkspace",
    (OPERATOR, MEMBER): """
        UpdateWorkspace Apply
        CreateToken GetToken ListTokens UpdateToken RevokeToken
        CreateAgent UpdateAgent DeleteAgent
        CreateRepository UpdateRepository DeleteRepository
        CreateForge UpdateForge DeleteForge ReportForge
        UpdateRuntime DeleteRuntime
        SubmitTask UpdateTask CancelTask DeleteTask
        UpdateIssue AssignIssue RerunIssue StartIssue ResumeIssue
        ApproveIssue RequestIssueChanges ArchiveIssue
        ContinueIssue CancelIssue TakeIssueBranch RecordIssueMerge
        UpdateComment DeleteComment
        CreateChat UpdateChat DeleteChat
        CreateAutopilot UpdateAutopilot DeleteAutopilot TriggerAutopilot SetWebhook
        MarkInboxItems DeleteInboxItem
        CreateWorkflow UpdateWorkflow DeleteWorkflow
        RetryStep CancelStep
        CreateSubscription UpdateSubscription DeleteSubscription PullEvents AcknowledgeEvents
    """,
    # An attempt's ReviewStep is further held to the step that it was asked to review.
    (OPERATOR, MEMBER, ATTEMPT): "CreateIssue CreateComment ReviewStep",
    (OPERATOR, MEMBER, VIEWER): """
        GetWorkspace ListWorkspaces GetUsage GetStatus ListEvents
        GetRepository ListRepositories GetRuntime ListRuntimes ListCheckpoints
        GetAutopilot ListAutopilots ListAutopilotRuns PreviewSchedule
        GetInboxItem ListInboxItems GetSubscription ListSubscriptions
        GetWorkflow ListWorkflows ValidateWorkflow GetForge ListForges
    """,
    (OPERATOR, MEMBER, VIEWER, ATTEMPT): """
        GetAgent ListAgents GetChat ListChats GetComment ListComments
        GetIssue ListIssues CountIssues GetStep ListSteps
        GetTask ListTasks ListTaskLog WatchTaskLog GetDiff WatchEvents
    """,
    # Checkpoints hold whole sessions, which logs show only in part and masked.
    (OPERATOR, MEMBER, RUNTIME): "GetCheckpoint DownloadCheckpoint",
    (RUNTIME,): "Attach UploadCheckpoint",
    (OPERATOR, MEMBER, VIEWER, RUNTIME, ATTEMPT): "GetCaller",
}

ALLOWED = {method: kinds for kinds, methods in _GRANTS.items() for method in methods.split()}

# These calls need no token, because a secret in the request is their credential.
WITHOUT_TOKEN = frozenset({"FireWebhook"})


def may_call(kind: int, method: str) -> bool:
    """Whether a token of this kind may call this RPC."""
    return kind in ALLOWED.get(method, ())
