"""Shortcuts for the tests of a repository's settings, which run through real services."""

import io
import shutil

from taskyard.v1 import log_pb2, repository_pb2, task_pb2, work_pb2

APP = [{"name": "app"}]
SSH_KEYGEN = shutil.which("ssh-keygen")  # It is looked up before a fixture replaces the PATH.


def register(workspace, url, **settings):
    """Register the repository `app`."""
    request = repository_pb2.CreateRepositoryRequest(repository={"name": "app", "url": str(url), **settings})
    workspace.client.repositories.CreateRepository(request)


def run(workspace, agent="coder", prompt="Do the work."):
    """Run one task in `app` to its end."""
    return workspace.finished(workspace.submit(agent, prompt, repositories=APP).id)


def completed(task):
    """The branch of a task, which must have completed."""
    assert task.status == task_pb2.TASK_STATUS_COMPLETED, task.failure_message
    return task.work.repositories[0].branch


def follow_up(workspace, issue, text="More, please."):
    """Comment on an issue, and wait for the task that this starts."""
    workspace.cli("issue", "comment", issue.id, text)
    return workspace.finished(workspace.tasks(issue=issue.id)[-1].id)


def notices(workspace, task):
    return "\n".join(entry.text for entry in workspace.log(task.id) if entry.kind == log_pb2.LOG_KIND_NOTICE)


def bare_copy(project):
    """A bare repository with the project's commits, which becomes its origin."""
    remote = project.path.with_suffix(".git")
    project.git("clone", "--quiet", "--bare", ".", remote)
    project.git("remote", "add", "origin", remote)
    return remote


def write_program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def stored_parts(workspace, checkpoint_id):
    """The parts of a checkpoint, as bytes by name."""
    request = work_pb2.GetCheckpointRequest(checkpoint_id=checkpoint_id)
    parts = {}
    for part in workspace.client.work.GetCheckpoint(request).checkpoint.parts:
        workspace.client.download(checkpoint_id, part.name, file := io.BytesIO())
        parts[part.name] = file.getvalue()
    return parts
