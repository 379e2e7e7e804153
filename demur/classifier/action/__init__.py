"""What a shell line or tool call would do, and what it would cost to be wrong.

Nothing is run and no path is looked up: the verdict follows from the text alone.
"""

from demur.classifier.action.calls import classify_call
from demur.classifier.action.effects import parts_of
from demur.classifier.action.programs import Programs
from demur.classifier.action.shell import classify_command
from demur.classifier.action.workspace import Workspace

__all__ = ["Programs", "Workspace", "classify_call", "classify_command", "parts_of"]
