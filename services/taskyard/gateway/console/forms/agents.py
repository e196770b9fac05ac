"""The forms of agents, of their skills, and of the prices of their models."""

from taskyard.core import limits, providers
from taskyard.gateway.console.forms.model import Field, Form, Section, caps, name
from taskyard.v1.agent_pb2 import Agent
from taskyard.v1.price_pb2 import Price
from taskyard.v1.skill_pb2 import Skill

_TOOLS = {tool: tool for tool in providers.CODING_TOOLS + providers.GENERIC}
_ON_OFFLINE = {"ON_OFFLINE_REQUEUE": "Go on elsewhere", "ON_OFFLINE_WAIT": "Wait for it to return"}
_COMMAND_HINT = "Type it as in a shell. acp and command need one; for the others it replaces the program."
_FIRST_SKILL_FILE = "---\nname: \ndescription: \n---\n\n"

_SCHEDULING = Section(
    "Where and when it runs",
    (
        Field("labels", "Labels", "gpu=yes", "A runtime must have all of these. One on each line."),
        Field("max_concurrent", "Tasks at a time", str(limits.DEFAULT_AGENT_CONCURRENCY)),
        Field("run_timeout", "Longest run", "Such as 2h"),
        Field(
            "on_offline",
            "If its runtime falls silent",
            choices=_ON_OFFLINE,
            default=lambda agent: "ON_OFFLINE_REQUEUE",
        ),
        Field("fallback", "While its quota is spent, hand tasks to", "No other agent", names="agent"),
        Field("wait_for_quota", "When its quota is spent, wait and go on later"),
        Field("paused", "Paused: none of its tasks starts"),
    ),
)
_ENVIRONMENT = Section(
    "Secrets and variables",
    (
        Field("secrets", "Secrets", "API_KEY", "Names only, one on each line. The runtime has the values."),
        Field("env", "Variables", "KEY=value", "These are stored, so put no secret here."),
        Field("extra_args", "Extra arguments", "--verbose", "Added to the tool's command line."),
    ),
)
_ABILITIES = Section(
    "Skills and MCP servers",
    (
        Field("skills", "Skills", names="skill"),
        Field("no_taskyard_mcp", "Do not give it Taskyard's own MCP server"),
        Field(
            "mcp_servers",
            "MCP servers",
            parts=(
                Field("name", "Server", "tracker", required=True),
                Field("url", "URL", "For one that speaks HTTP"),
                Field("command", "Or a program", "npx some-server"),
                Field("env", "Its variables", "KEY=value"),
            ),
        ),
    ),
)
_SANDBOX = Section(
    "Sandbox",
    (
        Field("sandbox.enabled", "Confine it to its own folder and to known hosts"),
        Field("sandbox.read", "More paths to read", "~/.cache/models"),
        Field("sandbox.write", "More paths to write", "/srv/scratch"),
        Field("sandbox.allow_hosts", "More hosts", "*.example.com"),
        Field("sandbox.memory", "Most memory", "Such as 4GiB"),
        Field("sandbox.max_processes", "Most processes", "No limit"),
    ),
    "Lists take one entry on each line. The runtime must allow each path.",
)

AGENT = Form(
    Agent,
    (
        name("reviewer"),
        Field("provider", "Tool", choices=_TOOLS, required=True),
        Field("model", "Model", "The tool's default"),
        Field("description", "Description", "What it is for", lines=1),
        Field("instructions", "Instructions", "Given with every task", lines=3),
        Field("command", "Command", "python agent.py --fast", _COMMAND_HINT),
    ),
    (
        _SCHEDULING,
        Section(
            "Caps",
            (*caps("task_budget", "a task"), *caps("daily_budget", "a day", "Tasks")),
            "A day is a UTC day.",
        ),
        _ENVIRONMENT,
        _ABILITIES,
        _SANDBOX,
    ),
    initial=lambda names: {"provider": "claude"},
)

SKILL = Form(
    Skill,
    (
        name("release-notes"),
        Field(
            "files",
            "Files",
            hint="SKILL.md starts with the skill's name, and a description that says when to use it.",
            parts=(
                Field("path", "Path", "scripts/check.sh", required=True, wide=True),
                Field("text", "Text", lines=4),
                Field("executable", "It can be run as a program"),
            ),
        ),
    ),
    initial=lambda names: {"files": [{"path": "SKILL.md", "text": _FIRST_SKILL_FILE}]},
)

PRICE = Form(
    Price,
    (
        Field("name", "Model", "As the tool names it", required=True, fixed=True, wide=True),
        Field("input_usd", "Input", hint="Dollars for a million tokens.", required=True),
        Field("output_usd", "Output", required=True),
        Field("cache_read_usd", "Read from the cache", "As for input"),
        Field("cache_write_usd", "Written to the cache", "As for input"),
    ),
)

FORMS = (AGENT, SKILL, PRICE)
