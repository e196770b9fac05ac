"""What only the scheduler and the task-store use."""
