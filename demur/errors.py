"""Failures that a person can act on. Each message names the cause and the cure."""


class DemurError(Exception):
    """`status` and `code` are how the failure looks over HTTP."""

    status = 500
    code = "internal_error"


class ConfigError(DemurError):
    code = "bad_config"


class BadRequestError(DemurError):
    status = 400
    code = "invalid_request"


class ContextOverflowError(BadRequestError):
    code = "context_length_exceeded"

    @classmethod
    def of(cls, tokens: int, context: int) -> "ContextOverflowError":
        # Clients look for these very words, Anthropic's and OpenAI's, to know when to compact.
        return cls(
            f"prompt is too long: {tokens} tokens > {context - 1} maximum. This model's maximum "
            f"context length is {context} tokens, the reply included. Shorten the prompt, or "
            "raise the model's context in the config."
        )


class BadModelError(BadRequestError):
    code = "bad_model_file"


class DamagedModelError(BadModelError):
    path: object = None

    @classmethod
    def of(cls, path: object) -> "DamagedModelError":
        error = cls(
            f"{path} is a damaged or incomplete GGUF file. Download it again: `demur pull NAME` "
            "does so for a model that demur fetched."
        )
        error.path = path
        return error


class NotFoundError(DemurError):
    status = 404
    code = "not_found"


class UnknownModelError(NotFoundError):
    code = "model_not_found"


class EngineError(DemurError):
    code = "engine_failed"


class ForbiddenError(DemurError):
    status = 403
    code = "forbidden"


class AlreadyRunningError(DemurError):
    MESSAGE = "A daemon is already running for this user. `demur service stop` ends it."


class UnauthorizedError(DemurError):
    status = 401
    code = "invalid_api_key"


class RunStoppedError(ForbiddenError):
    """A stopped run came back without its card, so its client has not shown it to anyone."""

    code = "run_stopped"


class TooLargeError(BadRequestError):
    status = 413
    code = "request_too_large"


class QueueFullError(DemurError):
    status = 429
    code = "queue_full"
