"""What is wrong with a forge: what its connector reports, and what the store itself can see."""

from collections.abc import Iterator

from taskyard.core import times
from taskyard.task_store.access.forges import repositories_of
from taskyard.task_store.access.tables import FORGES
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.forges.following import intake_problem
from taskyard.task_store.views.status import ProblemFinder
from taskyard.v1.common_pb2 import NEXT_ACTOR_PERSON, Standing
from taskyard.v1.forge_pb2 import Forge, ForgeProblem

_SILENCE = 3 * times.MINUTE
_FIRST_REPORT = times.MINUTE // 2
_NO_CONNECTOR = ForgeProblem(
    reason="NO_CONNECTOR",
    message="No connector serves it.",
    remedy="Start one with `taskyard serve connector`. It then catches up.",
)


def shown(tx: Tx, stored: Forge) -> Forge:
    """A copy of the forge with all its problems."""
    forge = Forge.FromString(stored.SerializeToString())
    reported = times.micros(forge.health.report_time)
    if tx.now > (reported + _SILENCE if reported else times.micros(forge.create_time) + _FIRST_REPORT):
        del forge.health.problems[:]
        forge.health.problems.append(_NO_CONNECTOR)
    for repository in repositories_of(tx, forge):
        if problem := intake_problem(tx, repository):
            forge.health.problems.append(problem)
    return forge


class ForgeProblems(ProblemFinder):
    """Puts forges' problems in `status` and `doctor`."""

    def problems(self, tx: Tx, workspace_id: str) -> Iterator[Standing]:
        """One for each problem of each forge, with its remedy."""
        for forge in tx[FORGES].by("name", workspace_id=workspace_id):
            for each in shown(tx, forge).health.problems:
                where = f"Forge {forge.name}" + (each.repository and f", repository {each.repository}")
                yield Standing(message=f"{where}: {each.message} {each.remedy}", next_actor=NEXT_ACTOR_PERSON)
