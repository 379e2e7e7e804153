"""The queue, the model's lifetime, and timed work."""
