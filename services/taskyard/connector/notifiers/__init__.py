"""Notifications: from a workspace's events to people's chats and mailboxes, and to programs."""
