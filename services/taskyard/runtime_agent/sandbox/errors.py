"""The error that ends an attempt whose sandbox cannot be made."""


class SandboxError(Exception):
    """The sandbox cannot be made as the agent asks, so nothing is run. It holds a sentence for the user."""
