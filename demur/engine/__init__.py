"""The model, in a child process. Only `worker` imports llama.cpp."""
