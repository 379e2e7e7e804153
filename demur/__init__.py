"""demur runs a local model for AI agents and makes them stop."""

__version__ = "0.1.0"
