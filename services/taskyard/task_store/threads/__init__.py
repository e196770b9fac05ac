"""Comments, chats and the inbox, and the agents that comments wake."""
