"""demur runs a local model for AI agents and makes them stop."""
