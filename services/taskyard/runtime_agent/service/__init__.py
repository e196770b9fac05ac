"""The runtime as a service: its settings, its connection to the scheduler, and its background duties."""
