"""The files that attempts work on: folders, branches, merges, checkpoints and clean-up.

An attempt goes through `WorkFolders.open`, the set-up commands, the tool, `Folder.commit`, the check,
`Folder.publish`, `Folder.pack`, `WorkFolders.upload` and `Folder.close`.
"""

from taskyard.checkpoints.sessions import SessionFiles
from taskyard.runtime_agent.files.errors import DiskFault, FilesError, NotSaved
from taskyard.runtime_agent.files.folder import Folder, Setup
from taskyard.runtime_agent.files.supplies import Supplies
from taskyard.runtime_agent.files.work_folders import WorkFolders

__all__ = [
    "DiskFault",
    "FilesError",
    "Folder",
    "NotSaved",
    "SessionFiles",
    "Setup",
    "Supplies",
    "WorkFolders",
]
