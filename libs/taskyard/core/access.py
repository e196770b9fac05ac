"""Who may call what. An RPC that is missing here is refused to everyone."""

from taskyard.v1 import token_pb2 as pb

OPERATOR = pb.TOKEN_KIND_OPERATOR
MEMBER = pb.TOKEN_KIND_MEMBER
VIEWER = pb.TOKEN_KIND_VIEWER
RUNTIME = pb.TOKEN_KIND_RUNTIME
ATTEMPT = pb.TOKEN_KIND_ATTEMPT
ADMIN = pb.TOKEN_KIND_ADMIN
INTEGRATION = pb.TOKEN_KIND_INTEGRATION
SIGN_IN = pb.TOKEN_KIND_SIGN_IN

SESSION_PREFIX = "ty_session_"
LINK_PREFIX = "ty_link_"

# An admin may also do whatever this table gives a member, and an integration whatever it gives a viewer,
# unless that is to sign in.
_GRANTS: dict[tuple[int, ...], str] = {
    (OPERATOR,): "CreateWorkspace DeleteWorkspace",
    (OPERATOR, ADMIN): """
        CreatePerson UpdatePerson CreateNotifier UpdateNotifier DeleteNotifier TestNotifier
        CreateForge UpdateForge DeleteForge SetForgeWebhook
    """,
    (OPERATOR, INTEGRATION): "ReportDelivery ReportForge TakeInTicket ReportForgeLink PullLoans AnswerLoan",
    (OPERATOR, MEMBER): """
        UpdateWorkspace Apply
        CreateToken GetToken ListTokens UpdateToken RevokeToken
        CreateAgent UpdateAgent DeleteAgent
        CreateSkill UpdateSkill DeleteSkill CreatePrice UpdatePrice DeletePrice
        CreateRepository UpdateRepository DeleteRepository
        UpdateRuntime DrainRuntime InviteRuntime DeleteRuntime
        SubmitTask BatchCreateTasks UpdateTask CancelTask DeleteTask
        SteerTask PauseTask ResumeTask CheckpointTask
        UpdateIssue AssignIssue RerunIssue StartIssue ResumeIssue
        ApproveIssue RequestIssueChanges ArchiveIssue
        ContinueIssue CancelIssue TakeIssueBranch RecordIssueMerge
        PickTry RewindIssue TakeIssue GetTakenWork UploadHandBack HandBackIssue
        UpdateComment DeleteComment DeleteAttachment
        CreateChat UpdateChat DeleteChat
        CreateAutopilot UpdateAutopilot DeleteAutopilot TriggerAutopilot SetWebhook
        MarkInboxItems DeleteInboxItem
        CreateWorkflow UpdateWorkflow DeleteWorkflow
        RetryStep CancelStep
        FollowIssue ImportIssues ListAuditEntries
    """,
    (OPERATOR, MEMBER, INTEGRATION): """
        CreateSubscription UpdateSubscription DeleteSubscription PullEvents AcknowledgeEvents
    """,
    (SIGN_IN,): "SignIn",
    # An attempt's ReviewStep is further held to the step that it was asked to review.
    (OPERATOR, MEMBER, ATTEMPT): "CreateIssue CreateComment UploadAttachment ReviewStep",
    (OPERATOR, MEMBER, VIEWER): """
        GetWorkspace ListWorkspaces GetUsage GetStatus ListEvents
        GetRepository ListRepositories GetRuntime ListRuntimes ListCheckpoints
        GetAutopilot ListAutopilots ListAutopilotRuns PreviewSchedule
        GetInboxItem ListInboxItems GetSubscription ListSubscriptions GetPerson ListPeople
        GetWorkflow ListWorkflows ValidateWorkflow GetNotifier ListNotifiers
        GetForge ListForges ListForgeLinks ListSkills GetPrice ListPrices
    """,
    (OPERATOR, MEMBER, VIEWER, ATTEMPT): """
        GetAgent ListAgents GetChat ListChats GetComment ListComments
        GetIssue ListIssues CountIssues CompareTries GetStep ListSteps
        GetTask ListTasks ListTaskLog WatchTaskLog GetDiff GetChangedFiles WatchEvents
    """,
    # Checkpoints hold whole sessions, which logs show only in part and masked.
    (OPERATOR, MEMBER, RUNTIME): "GetCheckpoint DownloadCheckpoint",
    (OPERATOR, MEMBER, VIEWER, RUNTIME): "GetSkill",
    (OPERATOR, MEMBER, VIEWER, RUNTIME, ATTEMPT): "DownloadAttachment",
    (RUNTIME,): "Attach ReportRuntimeDeath UploadCheckpoint BorrowCredential",
    (OPERATOR, MEMBER, VIEWER, RUNTIME, ATTEMPT, SIGN_IN): "GetCaller",
}

_SIGNING_IN = "CreateSession EndSessions CreateSignInLink ApproveLogin"
# An integration may hand out work and stop it, but gives no verdict of its own.
_FOR_INTEGRATIONS = """
    CreateIssue UpdateIssue AssignIssue StartIssue ArchiveIssue CreateComment UploadAttachment CancelTask
"""
# What an integration may do on behalf of a person, if that person may.
_FOR_A_PERSON = frozenset(
    f"""
    {_FOR_INTEGRATIONS} GetCaller UpdateComment FollowIssue
    ApproveIssue RequestIssueChanges ResumeIssue ReviewStep RetryStep
    """.split()
)


def _allowed() -> dict[str, set[int]]:
    table = {method: set(kinds) for kinds, methods in _GRANTS.items() for method in methods.split()}
    for method, kinds in table.items():
        if VIEWER in kinds or method in _FOR_INTEGRATIONS.split():
            kinds.add(INTEGRATION)
    table |= {method: {OPERATOR, MEMBER, VIEWER} for method in _SIGNING_IN.split()}
    return {method: kinds | {ADMIN} if MEMBER in kinds else kinds for method, kinds in table.items()}


ALLOWED = _allowed()

# These changes are bookkeeping, or are recorded on the one record that they make.
NOT_AUDITED = frozenset(
    {
        "MarkInboxItems",
        "AcknowledgeEvents",
        "ReportDelivery",
        "SubmitTask",
        "CheckpointTask",
        "BatchCreateTasks",
        "ReportForge",
        "ReportForgeLink",
        "NudgeForge",
    }
)

# These calls need no token, because a secret in the request is their credential, or they tell nothing secret.
WITHOUT_TOKEN = frozenset({"FireWebhook", "NudgeForge", "JoinRuntime", "UseSignInLink", "GetConsole"})


def may_call(kind: int, method: str) -> bool:
    """Whether a token of this kind may call this RPC."""
    return kind in ALLOWED.get(method, ())


def may_call_for_person(kind: int, method: str) -> bool:
    """Whether an integration may call this RPC on behalf of a person whose role gives them this kind."""
    return method in _FOR_A_PERSON and may_call(kind, method)


def is_admin(kind: int) -> bool:
    """Whether a token of this kind may change people and integrations."""
    return kind in (OPERATOR, ADMIN)


def may_change_token(caller: pb.GetCallerResponse, token: pb.Token) -> bool:
    """Whether to offer this caller the changing of a token that it can see. The store has the last word."""
    is_own = token.person == caller.person and token.kind in (MEMBER, VIEWER, RUNTIME)
    return is_admin(caller.kind) or is_own
