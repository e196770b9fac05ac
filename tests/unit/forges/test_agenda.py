"""The order in which a forge's worker looks at things."""

from taskyard.connector.forges.agenda import Agenda, Job

BUSY, QUIET, LATER = (Job("link", "shop", key) for key in "123")


def test_news_goes_first_and_yet_starves_nothing():
    agenda, taken = Agenda(), []
    agenda.add(QUIET)
    agenda.add(LATER, after=3600)
    for _ in range(4):
        agenda.hurry(BUSY)
        taken.append(agenda.take())

    assert taken == [BUSY, QUIET, BUSY, BUSY]
    assert (agenda.take(), agenda.jobs()) == (None, [LATER])
