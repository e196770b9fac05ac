"""The Python SDK. `docs/sdk.md` shows how to use it."""

from taskyard.client.client import Client
from taskyard.client.paging import paged

__all__ = ["Client", "paged"]
