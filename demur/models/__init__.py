"""The catalogue, downloads, GGUF metadata, and what fits in memory."""
