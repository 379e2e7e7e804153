"""A model behind any OpenAI-compatible server: llama-server, Ollama, LM Studio, vLLM."""
