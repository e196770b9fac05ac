"""A scenario for each remedy of `taskyard.core.remedies`. Every module in this folder is loaded.

A scenario is a generator, whose parameters are fixtures. It brings the cause about, and yields the text in
which the product advises the remedy. The test finds the command in that text and runs it. The scenario then
goes on, and asserts that the cause is gone. One that needs real processes yields the text together with a
function that runs the command's arguments.
"""

from tests.store.harness import work

SCENARIOS = []


def scenario(*remedies):
    def register(function):
        SCENARIOS.extend((remedy, function) for remedy in remedies)
        return function

    return register


def saved(run, head="1" * 40):
    """Store a checkpoint of a run that has changed a file. Returns the `work` for its last report."""
    if not run.started:
        run.start()
    checkpoint = run.upload({"task.diff": b"+mine\n", "total.diff": b"+all\n"})
    return work(head, checkpoint_id=checkpoint.id)
