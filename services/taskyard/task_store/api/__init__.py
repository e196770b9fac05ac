"""The wiring: how calls reach their handlers, who listens to which facts, and what a tick does."""
