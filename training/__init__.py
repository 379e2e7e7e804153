"""The message classifier's corpus, and the command that trains on it."""
