"""The forms of the places where work happens: workspaces, repositories, forges and runtimes."""

from taskyard.gateway.console.forms.model import Field, Form, Section, caps, name
from taskyard.v1.forge_pb2 import Forge
from taskyard.v1.repository_pb2 import Repository
from taskyard.v1.runtime_pb2 import Runtime
from taskyard.v1.workspace_pb2 import Workspace

_MERGES = {
    "MERGE_METHOD_MERGE": "With a merge commit",
    "MERGE_METHOD_SQUASH": "As one commit",
    "MERGE_METHOD_REBASE": "By rebasing",
}
_FORGE_TYPES = {"github": "GitHub", "gitlab": "GitLab", "gitea": "Gitea or Forgejo"}

WORKSPACE = Form(
    Workspace,
    (
        name("platform"),
        Field(
            "max_open_reviews",
            "Most open reviews",
            "No limit",
            "While this many issues wait for a person, no new issue starts.",
            wide=True,
        ),
        Field("paused", "Paused: no task starts"),
    ),
    (
        Section(
            "Caps", caps("daily_budget", "a day", "Tasks"), "For all agents together, in a UTC day.", False
        ),
    ),
)

_ON_A_FORGE = Section(
    "Forge and pull requests",
    (
        Field("forge", "Forge", "None", names="forge"),
        Field("merge", "Merge what is approved and green", "No: people merge", choices=_MERGES),
        Field("intake.agent", "Agent for tickets", "None", names="agent", excludes="intake.workflow"),
        Field("intake.workflow", "Or a workflow", "None", names="workflow", excludes="intake.agent"),
        Field("intake.label", "Label that starts work", "None: only a mention does"),
        Field("push", "Push the branch of each completed task"),
        Field("pull_request", "Push, and open a pull request"),
    ),
)
_CHECKOUT = Section(
    "Work folder",
    (
        Field("copy_files", "Ignored files to supply", ".env"),
        Field("sparse", "Check out only these folders", "Everything"),
        Field("cache", "Folders to keep from set-up", "node_modules"),
        Field("cache_inputs", "Files that those depend on", "The usual lock files"),
        Field("hooks", "Run its commit hooks on each task's last commit"),
        Field("sign", "Sign commits with the runtime's key"),
        Field("no_checkpoints", "Keep its files on the runtime, with no checkpoints or diffs"),
    ),
    "Lists take one entry on each line.",
)
REPOSITORY = Form(
    Repository,
    (
        name("shop"),
        Field("base_branch", "Base branch", "Its HEAD"),
        Field("url", "URL or path", "https://github.com/team/shop.git", required=True, wide=True),
        Field("setup", "Set-up", "npm ci", "A shell script that runs before the agent.", lines=1),
        Field("check", "Check", "make test", "An agent's work must pass this shell script.", lines=1),
        Field("max_fixes", "Tries to fix a failure", "3"),
    ),
    (
        _ON_A_FORGE,
        _CHECKOUT,
        Section(
            "Only on one machine",
            (Field("host", "Host", "Any"), Field("machine_id", "Machine ID")),
            "For a path that only one machine has.",
        ),
    ),
)

FORGE = Form(
    Forge,
    (
        name("github"),
        Field("type", "Type", choices=_FORGE_TYPES, required=True),
        Field("url", "Address", "https://github.com", required=True, wide=True),
        Field(
            "token_secret",
            "Token's secret",
            "GITHUB_TOKEN",
            "The name of the connector's secret that holds the token, never the token itself.",
            wide=True,
        ),
    ),
    (
        Section(
            "As an app",
            (Field("app_id", "App ID"), Field("app_key_secret", "Private key's secret", "GITHUB_APP_KEY")),
            "In place of a token.",
        ),
        Section(
            "More",
            (
                Field("api_url", "Root of its API", "The usual one", wide=True),
                Field("mention", "Mention that starts work", "The token's account"),
                Field("poll_interval", "Ask for news every", "30s"),
            ),
        ),
    ),
    initial=lambda names: {"type": "github"},
)

RUNTIME = Form(
    Runtime,
    (
        Field("owner", "Takes the work of", "Everyone", names="person", wide=True),
        Field("paused", "Paused: it gets no new task"),
    ),
)

FORMS = (WORKSPACE, REPOSITORY, FORGE, RUNTIME)
