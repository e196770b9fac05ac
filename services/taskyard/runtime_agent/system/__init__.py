"""What the runtime needs of the operating system: users, a clock, durable writes and guarded processes."""
