"""A reason not to accept the agent's work yet, which goes back to the agent in its session."""

import uuid
from dataclasses import dataclass, replace

from taskyard.core.prompts import fenced
from taskyard.runtime_agent.providers import Job
from taskyard.v1 import task_pb2 as task

MOST_FIXES = 3  # How often one attempt's agent is asked to fix its work before the task fails.


@dataclass(frozen=True)
class Objection:
    """What is wrong with the work, and what the agent should do about it."""

    summary: str  # One sentence, for the log and for the task's failure.
    advice: str
    output: str = ""  # What a program printed about it, with secrets masked.
    cause: task.FailureCause.ValueType = task.FAILURE_CAUSE_REPOSITORY  # If the agent does not fix it.

    def sent_back(self, job: Job, session_id: str) -> Job:
        """The job that tells the agent. A tool without a session gets its whole prompt again first."""
        printed = f"This was printed:\n{fenced(self.output)}" if self.output else ""
        message = "\n\n".join(filter(None, [self.summary, printed, self.advice]))
        return replace(
            job,
            prompt=f"{job.prompt}\n\nThis work has been done, but it is not accepted yet. {message}",
            session_id=session_id,
            resume_prompt=message,
            new_session_id=str(uuid.uuid4()),
        )


def refused_by_hook(repository: str, output: str) -> Objection:
    """The objection for a commit that a hook did not let through."""
    return Objection(
        f"A commit hook of {repository} refused the commit.",
        "Your changes are still there, staged. Fix what the hook objects to, and do not bypass or change it. "
        "If it objects to the commit's message, commit the changes yourself, with a message that it accepts.",
        output,
    )


def holds_secrets(repository: str, names: list[str]) -> Objection:
    """The objection for work that holds the value of a secret."""
    secrets = " and of ".join(names)
    return Objection(
        f"The work in {repository} holds the value of the secret {secrets}, so it is not pushed.",
        "Your changes are committed. Take the value out of the files, and out of every commit and commit "
        f'message of yours: `git log -S"${names[0]}"` finds the commits, and `git commit --amend` or '
        "`git rebase` rewrites them. Have the code read the variable when it runs.",
        cause=task.FAILURE_CAUSE_SECRET_IN_RESULT,
    )
