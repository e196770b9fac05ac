"""For every kind of record: editing one field in the console changes that field alone.

Each round edits one field while someone else changes another. A seed picks the fields. With
TASKYARD_TEST_EVERY_FIELD=1, every field gets a round.
"""

import json
import os
import random
import re
import shlex

import pytest
from playwright.sync_api import expect

from taskyard.gateway.console.forms import FORMS
from tests.web.records import Records, store_named_records, store_sample, with_values
from tests.web.samples import SAMPLES

ROUNDS = None if os.environ.get("TASKYARD_TEST_EVERY_FIELD") else 3


def control_of(form, path):
    camel_case = re.sub(r"_(.)", lambda found: found[1].upper(), path.removeprefix("nodes.0."))
    return form.locator(f"[data-field='{camel_case}']:not([data-as=rows] *)")


def plain_or_quoted(text):
    return text if text == text.strip() and "\n" not in text else json.dumps(text)


TYPED = {
    "lines": "\n".join,
    "pairs": lambda pairs: "\n".join(f"{key}={plain_or_quoted(value)}" for key, value in pairs.items()),
    "issues": ", ".join,
    "command": shlex.join,
    "moment": lambda moment: moment.removesuffix(":00Z"),
    "repositories": lambda repositories: "\n".join(each["url"] for each in repositories),
}


def enter(control, old, new):
    """Change what a control holds from `old` to `new`, as a user would."""
    notation = control.evaluate("box => (box.closest('details')?.setAttribute('open', ''), box.dataset.as)")
    if notation == "flag":
        control.set_checked(new)
    elif notation == "choice":
        control.select_option(new)
    elif notation == "ticks":
        for name in {*old} ^ {*new}:
            control.get_by_label(name).click()
    elif notation == "rows":
        [key] = [key for key in new[0] if old[0][key] != new[0][key]]
        enter(control.locator(f"[data-field={key}]").first, old[0][key], new[0][key])
    else:
        control.fill(TYPED.get(notation, str)(new))


@pytest.fixture(scope="module")
def workspace(cluster):
    """One workspace for all kinds, with the records that the samples name."""
    with cluster.workspace() as workspace:
        store_named_records(workspace)
        for _ in range(4):
            workspace.create_issue()
        runtime = workspace.runtime("sample")
        runtime.terminate()
        runtime.wait()
        yield workspace


def test_every_kind_of_record_has_a_sample():
    assert set(SAMPLES) == {*FORMS, "workflow"}


@pytest.mark.parametrize("kind", SAMPLES)
def test_an_edit_changes_one_field_and_keeps_what_someone_else_changed(workspace, open_console, kind):
    sample, records, chance = SAMPLES[kind], Records(workspace.admin, kind), random.Random(kind)
    key, values = store_sample(workspace, kind), dict(sample.fields)
    page = open_console(workspace, workspace.as_admin["TASKYARD_TOKEN"], timezone_id="UTC")
    page.goto(sample.page.format(id=key))
    opener = page.locator(f"[data-form='/forms/{kind}?id={key}']")
    form = page.locator("workflow-editor" if kind == "workflow" else "dialog.record")
    open_form = page.reload if kind == "workflow" else opener.click
    first, *rest = values  # The first field has several lines, if any has.

    for mine in [first, *chance.sample(rest, len(rest))][:ROUNDS]:
        before = records.call("Get", key)
        open_form()
        enter(control_of(form, mine), *values[mine])

        others = [path for path in values if path != mine]
        theirs = {path: values[path][1] for path in chance.sample(others, min(1, len(others)))}
        for path in theirs:
            mask = {"paths": ["nodes" if path.startswith("nodes.") else path]}
            records.call("Update", with_values(before, theirs), update_mask=mask)

        form.get_by_role("button", name="Save").click()
        expect(page.locator("#toast")).to_have_text("Saved.")
        expect(page.locator("dialog.record")).to_have_count(0)
        expected = with_values(before, theirs | {mine: values[mine][1]})
        assert records.call("Get", key) == records.normal(expected), f"after {mine}, beside {list(theirs)}"
        values |= {path: values[path][::-1] for path in (mine, *theirs)}
