"""How each agent is pointed at demur, by its environment and its arguments alone."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

# A launch's key decides the model, so the agent needs only a name that it has no ideas about.
MODEL = "local"


class Endpoint(NamedTuple):
    origin: str  # without /v1
    key: str
    context: int
    scratch: Path  # a folder that lasts as long as the agent

    @property
    def url(self) -> str:
        return f"{self.origin}/v1"

    @property
    def max_output(self) -> int:
        return min(self.context // 4, 32_000)


class Setup(NamedTuple):
    environment: dict[str, str]
    arguments: Sequence[str] = ()
    caveat: str = ""


def any_command(at: Endpoint) -> Setup:
    return Setup(_openai(at) | _anthropic(at) | {"ANTHROPIC_API_KEY": at.key})


def claude(at: Endpoint) -> Setup:
    return Setup(
        _anthropic(at)
        | {
            "ANTHROPIC_API_KEY": "",  # or the user's real one would be sent as well
            "ANTHROPIC_MODEL": MODEL,
            "CLAUDE_CODE_MAX_CONTEXT_TOKENS": str(at.context),
            "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(at.max_output),
            "CLAUDE_CODE_ATTRIBUTION_HEADER": "0",  # a line that changes, and so spoils the cache
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "API_TIMEOUT_MS": "3600000",
            "CLAUDE_STREAM_IDLE_TIMEOUT_MS": "3600000",
        }
    )


def codex(at: Endpoint) -> Setup:
    settings = {
        "model": MODEL,
        "model_context_window": at.context,
        "model_provider": "demur",
        "model_providers.demur.name": "demur",
        "model_providers.demur.base_url": at.url,
        "model_providers.demur.env_key": "DEMUR_API_KEY",
        "model_providers.demur.wire_api": "responses",
    }
    arguments = [word for k, v in settings.items() for word in ("-c", f"{k}={json.dumps(v)}")]
    return Setup({"DEMUR_API_KEY": at.key}, arguments)


def opencode(at: Endpoint) -> Setup:
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": at.url, "apiKey": at.key},
        "models": {MODEL: {"limit": {"context": at.context, "output": at.max_output}}},
    }
    config = {
        "provider": {"demur": provider},
        "model": f"demur/{MODEL}",
        "small_model": f"demur/{MODEL}",
    }
    return Setup({"OPENCODE_CONFIG_CONTENT": json.dumps(config)})


def aider(at: Endpoint) -> Setup:
    model, metadata = f"openai/{MODEL}", at.scratch / "models.json"
    limits = {"max_input_tokens": at.context, "max_output_tokens": at.max_output}
    metadata.write_text(
        json.dumps({model: limits | {"litellm_provider": "openai", "mode": "chat"}})
    )
    return Setup(
        _litellm(at) | {"AIDER_OPENAI_API_KEY": at.key},
        [
            *("--model", model, "--weak-model", model, "--editor-model", model),
            *("--openai-api-base", at.url, "--model-metadata-file", str(metadata)),
            "--no-show-model-warnings",
        ],
        "aider edits in prose, so demur can guard only its cost and its loops, not what it does.",
    )


def mini(at: Endpoint) -> Setup:
    quiet = {"MSWEA_CONFIGURED": "true", "MSWEA_COST_TRACKING": "ignore_errors"}
    return Setup(_litellm(at) | quiet, ["-m", f"openai/{MODEL}"])


def _openai(at: Endpoint) -> dict[str, str]:
    return {"OPENAI_BASE_URL": at.url, "OPENAI_API_BASE": at.url, "OPENAI_API_KEY": at.key}


def _anthropic(at: Endpoint) -> dict[str, str]:
    return {"ANTHROPIC_BASE_URL": at.origin, "ANTHROPIC_AUTH_TOKEN": at.key}


def _litellm(at: Endpoint) -> dict[str, str]:
    return _openai(at) | {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}


RECIPES: dict[str, Callable[[Endpoint], Setup]] = {
    recipe.__name__: recipe for recipe in (opencode, aider, codex, claude, mini)
}
