"""The child process that holds the model: `python -m demur.engine.worker`."""
