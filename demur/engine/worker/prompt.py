"""From a request to the tokens that the model reads."""

from array import array

from jinja2.sandbox import ImmutableSandboxedEnvironment

from demur.chat import Request
from demur.engine.protocol import Prompt
from demur.engine.worker.vocabulary import Vocabulary
from demur.errors import BadModelError


class Prompter:
    def __init__(self, vocabulary: Vocabulary) -> None:
        if vocabulary.template is None:
            raise BadModelError("This model has no chat template. Pick an instruction-tuned one.")
        self.vocabulary = vocabulary
        environment = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
        self._template = environment.from_string(vocabulary.template)

    def build(self, request: Request) -> Prompt:
        text = self._template.render(
            messages=[{"role": m.role, "content": m.content} for m in request.messages],
            add_generation_prompt=True,
            bos_token=self.vocabulary.bos,
            eos_token=self.vocabulary.eos,
        )
        tokens = self.vocabulary.tokenize(text, special=True)
        ends = [at for at, token in enumerate(tokens) if self.vocabulary.is_end(token)] or [0]
        return Prompt(array("i", tokens).tobytes(), (ends[0], ends[-1]), ends[-1], text[-64:])
