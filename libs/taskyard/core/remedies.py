"""Every command that Taskyard advises a person to run in order to deal with something.

The inbox, waits, `status`, `doctor` and the CLI's hints all take their commands from this table.
`tests/store/test_remedies.py` runs each one as printed, and fails for one that has no scenario.
"""

import shlex
import string
from enum import Enum, unique

from taskyard.v1.common_pb2 import Action


@unique
class Remedy(Enum):
    """The label of a button, and the words after `taskyard`. The person fills in the words in capitals."""

    # Verdicts and answers.
    APPROVE_ISSUE = "Accept", "issue approve {issue}"
    APPROVE_STEP = "Accept", "step approve {issue} {node}"
    REQUEST_CHANGES = "Send back", "issue request-changes {issue} TEXT"
    ANSWER = "Answer", 'inbox answer {item} "ANSWER"'

    # Issues that have stopped, or have not begun.
    RESUME_ISSUE = "Try again", "issue resume {issue}"
    CONTINUE_ISSUE = "Continue", "issue continue {issue}"
    CONTINUE_TASK = "Continue", "issue continue {issue} --task {task}"
    CONTINUE_OVER_CAP = "Raise the cap and continue", "issue continue {issue} --raise-cap"
    RESTART_CHAIN = "Go on", "issue comment {issue} {text}"
    RESTART_CHAT_CHAIN = "Go on", "chat send {chat} {text}"
    CANCEL_ISSUE = "Stop it", "issue cancel {issue}"
    READ_LOG = "See why", "task logs {task}"
    START_ISSUE = "Start it", "issue start {issue}"
    ASSIGN_ISSUE = "Start it", "issue assign {issue} AGENT"
    DROP_BLOCKER = "Go on without it", "issue update {issue} --after {after}"

    # An issue's branches.
    MERGE_ISSUE = "Merge it", "issue merge {issue}"
    TAKE_BRANCH = "Take it in", "issue take {issue} --task {task}"
    CHECK_OUT_BRANCH = "Keep a copy", "issue checkout {issue} --task {task}"
    SHOW_BRANCH = "See it", "issue diff {issue} --task {task}"

    # Tries, rewinds and takeovers.
    COMPARE_TRIES = "Compare the tries", "issue compare {issue}"
    PICK_TRY = "Keep one", "issue pick {issue} AGENT"
    UNDO_REWIND = "Go back to it", "issue rewind {issue} --to {task}"
    HAND_BACK = "Hand it back", "issue hand-back {issue} TEXT"
    RELEASE_ISSUE = "Let the agents go on", "issue hand-back {issue} --no-changes"

    # People.
    READ_MENTION = "Seen", "inbox read {item}"

    # Autopilots and tokens.
    QUEUE_FIRINGS = "Queue its firings", "autopilot update {autopilot} --overlap queue"
    OVERLAP_FIRINGS = "Let its firings overlap", "autopilot update {autopilot} --overlap allow"
    RAISE_AUTOPILOT_CAP = "Raise the cap", "autopilot update {autopilot} {flag} {amount}"
    SET_AUTOPILOT_AGENT = "Choose its agent", "autopilot update {autopilot} --agent AGENT"
    SET_AUTOPILOT_REPO = "Choose its repository", "autopilot update {autopilot} --repo URL"

    # Repositories and sandboxes.

    # Notifiers.
    START_CONNECTOR = "Start a connector", "serve connector"
    TEST_NOTIFIER = "Once it is mended, try it", "notifier test {notifier}"

    # Pauses, caps and runtimes.
    RESUME_WORKSPACE = "Resume the workspace", "workspace resume {workspace}"
    RESUME_AGENT = "Resume the agent", "agent resume {agent}"
    RESUME_TASK = "Resume the task", "task resume {task}"
    RESUME_RUNTIME = "Resume the runtime", "runtime resume {runtime}"
    RAISE_TASK_CAP = "Raise the cap", "agent update {agent} --task-{measure} {amount}"
    RAISE_ISSUE_CAP = "Raise the cap", "issue update {issue} --max-{measure} {amount}"
    RAISE_AGENT_CAP = "Raise the cap", "agent update {agent} --daily-{measure} {amount}"
    RAISE_WORKSPACE_CAP = "Raise the cap", "workspace update {workspace} --daily-{measure} {amount}"
    SET_PRICE = "Set its price", "price create {model} --input USD --output USD"
    NAME_MODEL = "Name its model", "agent update {agent} --model MODEL"
    RAISE_REVIEW_LIMIT = "Raise the limit", "workspace update {workspace} --max-open-reviews {amount}"
    LIFT_HOLDS = "Try again now", "runtime update {runtime} --lift-holds"
    FORGET_RUNTIME = "Give the runtime up", "runtime delete {runtime}"
    START_RUNTIME = "Start a runtime", "serve runtime-agent"
    CREATE_AGENT = "Make an agent", "agent create NAME --provider PROVIDER"
    SIGN_IN = "Sign in", "login ADDRESS"
    CONFINE_AGENT = "Confine one", "agent update {agent} --sandbox"
    RETRY_STEP = "Try again", "step retry {issue} {node}"
    # This is for an item whose cause no command can remove. Its message says what to do.
    DISMISS_ITEM = "Dismiss", "inbox read {item}"

    def __init__(self, label: str, template: str) -> None:
        self.label = label
        self.template = template

    @classmethod
    def of(cls, action: Action) -> "Remedy | None":
        """The remedy that an action was made from, unless it is one that this release does not know."""
        return cls.__members__.get(action.name.upper())

    def action(self, **values: object) -> Action:
        """The remedy with its blanks filled in. Values that it has no blank for are ignored."""
        blanks = [name for _, name, _, _ in string.Formatter().parse(self.template) if name]
        arguments = {name: str(values[name]) for name in blanks}
        words = self.template.format_map({name: shlex.quote(value) for name, value in arguments.items()})
        return Action(
            name=self.name.lower(), label=self.label, command=f"taskyard {words}", arguments=arguments
        )

    def command(self, **values: object) -> str:
        """The whole command, as a person would type it."""
        return self.action(**values).command
