"""A new source of work, added from outside the queue with no change to it."""

import dataclasses
from contextlib import closing

from taskyard.task_store.api.wiring import WIRING
from taskyard.task_store.queue.dispatch import parking
from taskyard.task_store.queue.facts import TaskEnded
from taskyard.task_store.queue.sources import Source, Terms
from taskyard.task_store.queue.tables import TASKS
from taskyard.task_store.queue.tasks import lifecycle
from taskyard.v1.task_pb2 import Task
from tests.store.harness import Store, word, work

RELAY = 1000  # No release uses this value of `TaskSource`.


class Relay(Source):
    """Translates a text into one language after another. Each leg starts from the files of the last."""

    def __init__(self):
        self.languages, self.results, self.halted = ["French", "German"], [], False

    def owns(self, task):
        return task.source == RELAY

    def prompt(self, tx, task):
        return f"Translate it into {task.title}."

    def builds_on(self, tx, task):
        return [task.prompt]

    def terms(self, tx, task):
        return Terms(check=f"test -f {task.title}")

    def reached_cap(self, tx, task):
        return "The relay is halted." if self.halted else ""

    def start_leg(self, tx, before=""):
        if self.languages:
            task = Task(workspace_id=tx.workspace_id, agent="coder", source=RELAY, prompt=before)
            task.title = self.languages.pop(0)
            lifecycle.queue(tx, task)

    def task_ended(self, tx, fact):
        if self.owns(fact.task):
            self.results.append(fact.task.output)
            self.start_leg(tx, before=fact.task.id)


def test_a_source_gives_prompts_inputs_a_check_and_a_cap_and_hears_of_each_end(tmp_path):
    relay = Relay()
    listeners = {**WIRING.listeners, TaskEnded: [*WIRING.listeners[TaskEnded], relay.task_ended]}
    wiring = dataclasses.replace(WIRING, listeners=listeners, extensions=[relay, *WIRING.extensions])
    with closing(Store(f"sqlite:///{tmp_path / 'taskyard.db'}", wiring)) as store:

        def write(change):
            async def in_turn():
                await store.database.write(workspace_id, change)

            store.loop.run_until_complete(in_turn())
            store.sync()

        store.reset()
        runtime, workspace_id = store.runtime(), store.GetWorkspace().workspace.id
        write(relay.start_leg)
        assert (runtime.run.prompt, runtime.run.check) == ("Translate it into French.", "test -f French")

        relay.halted = True
        runtime.run.complete("Bonjour", work=work("1" * 40), check={"passed": True, "commit": "1" * 40})
        waiting = store.tasks()[-1]
        assert (word(waiting, "wait_reason"), waiting.wait_message) == ("budget", "The relay is halted.")

        relay.halted = False
        write(lambda tx: parking.unpark(tx, tx.workspace_id, TASKS.c.source == RELAY))
        assert [earlier.commit for earlier in runtime.run.files.inputs] == ["1" * 40]
        runtime.run.complete("Hallo", work=work("2" * 40), check={"passed": True, "commit": "2" * 40})
        assert relay.results == ["Bonjour", "Hallo"]
