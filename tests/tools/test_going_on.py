"""The real Claude Code goes on in its session after a hook's refusal, and after a spent quota."""

from taskyard.v1 import task_pb2 as tasks
from tests.repositories.registering import APP, completed, register, write_program
from tests.tools.model import Say, Shell
from tests.tools.rig import replies


def test_a_hooks_refusal_reaches_the_model_with_the_conversation(make_rig, workspace):
    rig, app = make_rig("claude"), workspace.repository()
    write_program(app.path / ".git/hooks/pre-commit", "grep -q green shed || { echo Not green; exit 1; }")
    register(workspace, app, hooks=True)
    rig.runtime()
    rig.create_agent()
    rig.model.plan(Shell("echo red > shed"), Say("Painted."), Shell("echo green > shed"), Say("Repainted."))

    task = rig.ended(rig.assign("Paint the shed", repositories=APP)[1])

    assert app.show(completed(task), "shed") == "green"
    assert rig.model.requests[-1].heard("assistant", "Painted.")
    assert rig.model.requests[-1].heard("user", "Not green")
    assert replies(task.usage) == 4


def test_spent_extra_usage_is_a_quota_though_it_comes_as_a_bad_request(make_rig, workspace):
    rig = make_rig("claude")
    rig.runtime()
    rig.create_agent()
    rig.model.status, rig.model.complaint = 400, "You're out of extra usage."

    assert rig.ended(workspace.submit("claude")).failure_cause == tasks.FAILURE_CAUSE_QUOTA
