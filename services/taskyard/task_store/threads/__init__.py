"""Comments and chats, and the agents that they wake."""
