"""For each kind of record, two values for each field of its form. Most are hard for a form to hold."""

from dataclasses import dataclass, field

PROSE = ("  Indented\n\n<b>two</b> & 'three'\n", 'Another "text"\nof two lines: é 語')
SCRIPT = ("echo lint\ntest -e built.txt", "make \\\n\tcheck")
COMMAND = (["sh", "-c", "echo one\necho 'two'"], ["python3", "my agent.py", ""])
FLAG = (True, False)
AGENTS = ("coder", "helper")
PEOPLE = ("ada", "bob")
SEVERAL_PEOPLE = (["ada", "bob"], ["ada"])
ZONES = ("Asia/Tokyo", "Europe/Berlin")
SHOP = {"name": "shop", "url": "/srv/shop", "host": "desk"}


def _caps(path, *, tasks=True):
    caps = {f"{path}.cost_usd": (0.125, 20), f"{path}.tokens": ("9007199254740", "5000")}
    return caps | ({f"{path}.tasks": (7, 8)} if tasks else {})


def _skill_files(text):
    front_matter = "---\nname: sample\ndescription: Says how.\n---\n"
    return [
        {"path": "SKILL.md", "text": front_matter + text},
        {"path": "logo.png", "data": "/wD+"},
        {"path": "run.sh", "text": "echo one\r\necho two\r\n", "executable": True},
    ]


def _servers(command):
    program = {"name": "files", "command": command, "env": {"NOTE": "one\ntwo"}}
    return [program, {"name": "tracker", "url": "https://tracker.invalid/mcp"}]


@dataclass
class Sample:
    """`page` has the record's button. `others` are the fields that keep one value, which must survive too."""

    page: str
    fields: dict
    others: dict = field(default_factory=lambda: {"name": "sample"})


SAMPLES = {
    "agent": Sample(
        "/agents",
        {
            "instructions": PROSE,
            "description": PROSE,
            "provider": ("claude", "codex"),
            "model": ("small", "large"),
            "command": COMMAND,
            "extra_args": COMMAND,
            "labels": ({"gpu": "yes", "os": "linux"}, {"gpu": "no"}),
            "max_concurrent": (2, 3),
            "run_timeout": ("5400s", "45s"),
            "on_offline": ("ON_OFFLINE_WAIT", "ON_OFFLINE_REQUEUE"),
            "fallback": AGENTS,
            "wait_for_quota": FLAG,
            "paused": FLAG,
            **_caps("task_budget", tasks=False),
            **_caps("daily_budget"),
            "secrets": (["API_KEY", "OTHER_KEY"], ["API_KEY"]),
            "env": ({"NOTE": "one\ntwo", "PAD": " x "}, {"URL": "a=b"}),
            "skills": (["notes"], []),
            "no_taskyard_mcp": FLAG,
            "mcp_servers": tuple(map(_servers, COMMAND)),
            "sandbox.enabled": FLAG,
            "sandbox.read": (["~/my models", "/opt"], ["/srv"]),
            "sandbox.write": (["/srv/a", "/srv/b"], []),
            "sandbox.allow_hosts": (["*.example.com", "localhost:8080"], ["example.org"]),
            "sandbox.memory": ("4GiB", "1GiB"),
            "sandbox.max_processes": (100, 200),
        },
    ),
    "skill": Sample("/settings/skills", {"files": tuple(map(_skill_files, PROSE))}),
    "price": Sample(
        "/settings/prices",
        {
            "input_usd": (0.075, 0),
            "output_usd": (15, 1.5),
            "cache_read_usd": (0, 1),
            "cache_write_usd": (3, 0),
        },
    ),
    "workspace": Sample(
        "/settings", {"max_open_reviews": (5, 0), "paused": FLAG, **_caps("daily_budget")}, {}
    ),
    "repository": Sample(
        "/settings/repositories",
        {
            "check": SCRIPT,
            "setup": SCRIPT,
            "base_branch": ("main", "release/1"),
            "url": ("https://forge.invalid/team/shop.git", "https://forge.invalid/team/api.git"),
            "max_fixes": (0, 5),
            "forge": ("hub", "mirror"),
            "merge": ("MERGE_METHOD_SQUASH", "MERGE_METHOD_REBASE"),
            "intake.agent": AGENTS,
            "intake.label": ("for agents", "bot"),
            "push": FLAG,
            "copy_files": ([".env", "local settings.py"], []),
            "sparse": (["web", "api"], ["web"]),
            "cache": (["node_modules", ".venv"], ["target"]),
            "cache_inputs": (["*.lock", "setup.py"], []),
            "hooks": FLAG,
            "sign": FLAG,
            "machine_id": ("one", "two"),
        },
        {"name": "sample", "pull_request": True, "host": "desk"},
    ),
    "forge": Sample(
        "/settings/forges",
        {
            "type": ("gitea", "gitlab"),
            "url": ("https://one.invalid", "https://two.invalid"),
            "token_secret": ("ONE_TOKEN", "TWO_TOKEN"),
            "api_url": ("https://one.invalid/api", ""),
            "mention": ("bot", "robot"),
            "poll_interval": ("90s", "3600s"),
        },
    ),
    "runtime": Sample("/runtimes", {"owner": PEOPLE, "paused": FLAG}, {}),
    "person": Sample(
        "/settings/people",
        {
            "accounts": ({"hub": "cy", "mirror": "cy-2"}, {"hub": "cyrus"}),
            "role": ("ROLE_VIEWER", "ROLE_ADMIN"),
            "email": ("cy@example.com", "cy@example.org"),
            "disabled": FLAG,
        },
    ),
    "token": Sample(
        "/settings/tokens",
        {"expire_time": ("2090-01-02T03:04:00Z", "2091-07-08T09:10:00Z")},
        {"name": "sample", "kind": "TOKEN_KIND_VIEWER", "person": "ada"},
    ),
    "notifier": Sample(
        "/settings/notifiers",
        {
            "events": (["question", "task.*"], ["issue.completed"]),
            "person": PEOPLE,
            "url_secret": ("ONE_URL", "TWO_URL"),
            "digest": ("09:00", "17:30"),
            "timezone": ZONES,
        },
    ),
    "issue": Sample(
        "/issues/{id}",
        {
            "description": PROSE,
            "check": SCRIPT,
            "title": ("A <b>title</b>", 'Say "hi"'),
            "owner": PEOPLE,
            "priority": (-5, 7),
            "labels": (["bug", "needs, care"], ["chore"]),
            "max_fixes": (0, 5),
            "max_retries": (0, 5),
            **_caps("budget"),
            "after": (["1", "2"], ["2"]),
            "stack": FLAG,
            "parent": ("3", "4"),
            "followers": SEVERAL_PEOPLE,
            "repositories": ([SHOP], [SHOP, {"name": "api", "url": "/srv/api"}]),
        },
        {"key": "sample"},
    ),
    "chat": Sample(
        "/chats/sample",
        {"topic": PROSE, "agent": AGENTS},
        {"name": "sample", "repositories": [SHOP]},
    ),
    "autopilot": Sample(
        "/autopilots/sample",
        {
            "prompt": PROSE,
            "mode": ("AUTOPILOT_MODE_RUN", "AUTOPILOT_MODE_ISSUE"),
            "agent": AGENTS,
            "cron": ("0 3 29 2 *", "0 4 29 2 *"),
            "timezone": ZONES,
            "overlap": ("AUTOPILOT_OVERLAP_QUEUE", "AUTOPILOT_OVERLAP_SKIP"),
            "priority": (-5, 7),
            "repositories": ([SHOP], [SHOP, {"url": "/srv/api"}]),
            "paused": FLAG,
            **_caps("firing_budget", tasks=False),
            **_caps("daily_budget"),
            "events": (["push", "issues.opened"], []),
        },
    ),
    "workflow": Sample(
        "/workflows/sample",
        {
            "nodes.0.check": SCRIPT,
            "nodes.0.prompt": PROSE,
            "nodes.0.agent": AGENTS,
            "nodes.0.max_retries": (0, 5),
            "nodes.0.timeout": ("5400s", "45s"),
            "nodes.0.review.prompt": PROSE,
            "nodes.0.review.max_reviews": (5, 2),
            "nodes.0.review.people": SEVERAL_PEOPLE,
            "nodes.0.review.exclude_author": FLAG,
            "description": PROSE,
            "max_parallel": (2, 3),
            "approvers": SEVERAL_PEOPLE,
            "exclude_author": FLAG,
        },
        {
            "name": "sample",
            "approval": True,
            "nodes": [
                {"id": "plan", "review": {"by": "REVIEWER_AGENT", "agent": "helper"}},
                {"id": "build", "agent": "coder", "needs": ["plan"], "check": SCRIPT[0]},
            ],
        },
    ),
}
