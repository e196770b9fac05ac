"""Confining an attempt's programs, so that they can build a project and cannot read their user's keys.

    runtime ─► guard ─► keeper ─► bubblewrap ─► launcher, which becomes the program
       ▲                                           │
       └── the proxy accepts on the sockets that the launcher opened on the sandbox's loopback

`Confiner` is what a runtime knows about confining, and it opens a `Sandbox` for each attempt. A sandbox is a
`View` of the files, a `PrivateHome`, a `Network` and limits. The runtime's own git gets an `Offline` one.
`docs/sandbox.md` describes it for users.
"""

from taskyard.runtime_agent.sandbox.confiner import Confiner
from taskyard.runtime_agent.sandbox.consent import Consent
from taskyard.runtime_agent.sandbox.errors import SandboxError
from taskyard.runtime_agent.sandbox.offline import Offline, SharedSandbox, sharing
from taskyard.runtime_agent.sandbox.sandbox import Place, Sandbox

__all__ = ["Confiner", "Consent", "Offline", "Place", "Sandbox", "SandboxError", "SharedSandbox", "sharing"]
