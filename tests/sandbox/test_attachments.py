"""A confined agent reads what is attached to its issue, and can attach files of its own."""

from taskyard.v1.comment_pb2 import ListCommentsRequest
from taskyard.v1.issue_pb2 import CreateIssueRequest


def test_attachments_reach_the_sandbox_and_leave_it(rig):
    client, notes = rig.workspace.client, rig.workspace.folder / "notes.txt"
    notes.write_text("Paint it green.")
    rig.runtime()
    rig.agent(
        """
        [path] = [line[2:] for line in prompt.splitlines() if line.startswith("- /")]
        found["read"] = Path(path).read_text()
        sh("echo Painted. > report.txt; taskyard issue comment 1 Done. --attach report.txt")
        """
    )
    wanted, upload = {"title": "Paint", "assignee": "coder"}, client.upload_attachment(notes)
    filed = client.issues.CreateIssue(CreateIssueRequest(issue=wanted, attachment_ids=[upload.id]))

    assert rig.found(filed.task) == {"read": "Paint it green."}
    [report] = client.comments.ListComments(ListCommentsRequest(issue="1")).comments[0].attachments
    assert client.download_attachment(report.id) == (report, b"Painted.\n")
