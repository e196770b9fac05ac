"""Gemini CLI reads files only in folders that it was given, so it must be given that of the attachments."""

import base64
import re

from taskyard.v1 import task_pb2 as tasks
from tests.support.pictures import PNG
from tests.support.terminal import Terminal
from tests.tools.model import Call, Say


def test_gemini_shows_its_model_an_attached_picture(make_rig, workspace):
    def read_the_picture(request):
        return Call("read_file", {"file_path": re.findall(r"- (/[\w/.-]+/shed\.png)", request.body)[-1]})

    rig = make_rig("gemini")
    rig.runtime()
    rig.create_agent()
    rig.model.plan(read_the_picture, Say("Seen."))
    (workspace.folder / "shed.png").write_bytes(PNG)
    Terminal(workspace)("issue create Paint --assign gemini --attach shed.png")

    assert rig.ended(workspace.tasks()[0]).status == tasks.TASK_STATUS_COMPLETED
    assert base64.b64encode(PNG).decode() in rig.model.requests[-1].body
