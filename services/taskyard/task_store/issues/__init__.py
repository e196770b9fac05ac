"""Issues, and how they follow their assignee's tasks."""
