"""What this layer announces."""

from dataclasses import dataclass

from taskyard.v1.autopilot_pb2 import Autopilot


@dataclass(frozen=True)
class AutopilotChanged:
    """An autopilot's settings were changed."""

    before: Autopilot
    autopilot: Autopilot
