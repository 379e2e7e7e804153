"""Tokens to seconds to watt-hours, learned from past requests. No I/O."""
