"""Agents and repositories."""

from taskyard.cli.flags import Flag, budget
from taskyard.cli.git import locate
from taskyard.cli.resources import Resource
from taskyard.core.providers import CODING_TOOLS, GENERIC
from taskyard.core.remedies import Remedy
from taskyard.v1.agent_pb2 import Agent
from taskyard.v1.repository_pb2 import Repository

AGENTS = Resource(
    Agent,
    "agents",
    columns={name: name for name in ("name", "provider", "model", "paused", "labels", "description")},
    flags=[
        Flag(
            "--provider PROVIDER", "provider", f"One of: {', '.join(CODING_TOOLS + GENERIC)}.", required=True
        ),
        Flag("--model MODEL", "model", "The model to ask the tool for."),
        Flag("--description TEXT", "description", "What it is for. Other agents are told."),
        Flag("--instructions TEXT", "instructions", "Given with every task."),
        Flag("--command ARGV", "command", "The program and its arguments, split as a shell would."),
        Flag("--extra-args ARGV", "extra_args", "Added to the tool's command line."),
        Flag("--label KEY=VALUE", "labels", "A label that its runtime must have. Repeatable."),
        Flag("--secret VAR", "secrets", "A variable that the runtime supplies, if it allows it. Repeatable."),
        Flag("--env KEY=VALUE", "env", "A variable for the tool; not for secrets. Repeatable."),
        Flag("--skill SKILL", "skills", "A stored skill that its tool gets. Repeatable."),
        Flag("--no-taskyard-mcp/--taskyard-mcp", "no_taskyard_mcp", "Leave out Taskyard's own MCP server."),
        Flag("--max-concurrent N", "max_concurrent", "The most tasks at a time."),
        Flag("--run-timeout DURATION", "run_timeout", "How long an attempt may run."),
        Flag("--on-offline WHAT", "on_offline", "What its attempt does when the runtime falls silent."),
        Flag("--wait-for-quota/--no-wait-for-quota", "wait_for_quota", "Resume after a quota's reset."),
        Flag("--fallback AGENT", "fallback", "The agent that runs its tasks while its quota is spent."),
        Flag("--sandbox/--no-sandbox", "sandbox.enabled", "Confine it to its folder and the allowed hosts."),
        Flag("--allow-host HOST", "sandbox.allow_hosts", "A host that its sandbox may reach. Repeatable."),
        Flag("--read PATH", "sandbox.read", "A path that its sandbox may read, if allowed. Repeatable."),
        Flag("--write PATH", "sandbox.write", "A path that its sandbox may write, if allowed. Repeatable."),
        Flag("--memory SIZE", "sandbox.memory", "The most memory in its sandbox, such as 4GiB."),
        Flag("--max-processes N", "sandbox.max_processes", "The most processes and threads in its sandbox."),
        *budget("task", "task_budget", "for each task", tasks=False),
        *budget("daily", "daily_budget", "a day"),
    ],
    when_empty=f"Make one with `{Remedy.CREATE_AGENT.command()}`.",
)
agent = AGENTS.group(
    "agent", "Manage agents: named set-ups of a coding tool.", "create list get update pause resume delete"
)

REPOSITORIES = Resource(
    Repository,
    "repositories",
    columns={"name": "name", "base": "base_branch", "push": "push", "host": "host", "url": "url"},
    flags=[
        Flag("--url PATH|URL", "url", "Where it is.", required=True, expand=locate),
        Flag(
            "--host HOST",
            "host",
            "The only machine that has it; for a path, this one by default.",
            expand=lambda typed: {"host": typed, "machine_id": ""},
        ),
        Flag("--base-branch BRANCH", "base_branch", "Where new work starts."),
        Flag("--setup TEXT", "setup", "A shell command that runs before the agent."),
        Flag("--check TEXT", "check", "A shell command that the work on each issue must pass."),
        Flag("--max-fixes N", "max_fixes", "How often a failing check goes back to the agent; by default 3."),
        Flag("--push/--no-push", "push", "Push the branch of each completed task."),
        Flag("--pull-request/--no-pull-request", "pull_request", "Push, and open a pull request."),
        Flag("--forge FORGE", "forge", "The forge that holds it. Without one, gh opens pull requests."),
        Flag("--intake-label LABEL", "intake.label", "The label that hands a ticket to Taskyard."),
        Flag("--intake-agent AGENT", "intake.agent", "The agent that does such tickets."),
        Flag("--intake-workflow WORKFLOW", "intake.workflow", "Or the workflow that does them."),
        Flag("--merge METHOD", "merge", "Merge pull requests that are approved and green."),
        Flag("--no-checkpoints/--checkpoints", "no_checkpoints", "Keep its files on the runtime."),
        Flag("--copy-files PATH", "copy_files", "An ignored file that the runtime supplies. Repeatable."),
        Flag("--hooks/--no-hooks", "hooks", "Run its commit hooks on each task's final commit."),
        Flag("--sign/--no-sign", "sign", "Sign commits with the runtime's own key."),
        Flag("--sparse PATH", "sparse", "Check out only this folder. Repeatable."),
        Flag("--cache PATH", "cache", "A folder that the set-up makes, to reuse. Repeatable."),
        Flag("--cache-inputs PATTERN", "cache_inputs", "Files that the cache depends on. Repeatable."),
    ],
    when_empty="Register one with `taskyard repo create NAME --url URL`.",
)
repo = REPOSITORIES.group(
    "repo", "Manage repositories that have settings of their own.", "create list get update delete"
)
