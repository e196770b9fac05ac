"""Tasks, their attempts, the runtimes that run them, and dispatch.

The queue does not know where work comes from. It asks a task's source (`sources.py`) for what it needs, and
announces what happens (`facts.py`).
"""
