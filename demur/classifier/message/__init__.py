"""What a person's message asks for: its intent, the risk of acting on it, and the task's size."""

from demur.classifier.message.harness import spoken_text
from demur.classifier.message.scoring import classify_message, explain_message

__all__ = ["classify_message", "explain_message", "spoken_text"]
