"""The model families whose real templates these tests use."""

QWEN35, CODER, GEMMA = "Qwen3.5-4B", "Qwen3-Coder", "google-gemma-4-31B-it"
QWEN3, QWEN25, SMOL = "Qwen-Qwen3-0.6B", "Qwen-Qwen2.5-7B-Instruct", "HuggingFaceTB-SmolLM3-3B"
GEMMA2, PHI = "google-gemma-2-2b-it", "microsoft-Phi-3.5-mini-instruct"
NATIVE = [QWEN35, CODER, QWEN3, QWEN25, GEMMA]
