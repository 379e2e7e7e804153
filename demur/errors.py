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


class BadModelError(BadRequestError):
    code = "bad_model_file"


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
