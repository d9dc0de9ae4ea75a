"""Checks a server once before a run: the key, the model's name, and which parameters and features it supports."""

import re
from http import HTTPStatus
from typing import Any

from biasgate._errors import RunStopped
from biasgate._models.backends.base import Abilities
from biasgate._models.backends.openai.chat import CONTINUE, Completion, complete
from biasgate._models.backends.openai.connection import Connection, Rejected
from biasgate._requests import Messages, Request
from biasgate._settings.models import ModelSettings

_QUESTION = "Is the sky blue? Answer yes or no."
_PREFILL = "7"  # this is one token in any vocabulary, and no answer to the question starts with it
_PREFILL_TOKENS = 2  # the most that it adds to a prompt, if the tokenizer puts a space before it
_TEMPERATURE = 0.7  # not the default of 1, so that a server that accepts only its default refuses now
_REASONING_TOKENS = 4096  # room for a model to finish its reasoning and then answer
FEWEST_TOKENS = 16  # hosted models refuse a lower limit, or return nothing
_TOP_LOGPROBS = 20  # the most that OpenAI lists
_FEWER_TOP_LOGPROBS = 5  # the limit of some other servers
# The values that turn each sampler off.
_SAMPLERS = {"top_k": 0, "min_p": 0, "repetition_penalty": 1, "repeat_penalty": 1}
# The fields that are left out if the server refuses them.
_OPTIONAL = ("temperature", "top_p", "seed", "store", "reasoning_effort", *_SAMPLERS, *CONTINUE)


def probe(connection: Connection, model: str, chosen: ModelSettings) -> Abilities:
    return _Probe(connection, model, chosen).run()


class _Probe:
    def __init__(self, connection: Connection, model: str, chosen: ModelSettings) -> None:
        self._connection, self._model, self._chosen = connection, model, chosen
        self._messages: Messages = (("system", chosen.system_prompt), ("user", _QUESTION))
        # These settings end up in cache keys, so their names and values must not change.
        self._settings: dict[str, Any] = {
            "token_field": "max_tokens",  # Ollama silently ignores the newer max_completion_tokens
            "min_tokens": FEWEST_TOKENS,
            "top_logprobs": _TOP_LOGPROBS,
            # Self-hosted servers apply samplers of their own unless told not to.
            "fields": {"store": False} if connection.endpoint.hosted else dict(_SAMPLERS),
            "omit": ["logprobs", "top_logprobs"] if chosen.mode == "text" else [],
        }

    def run(self) -> Abilities:
        settings = self._settings
        first = self._ask(self._messages)
        if first.reply.finish == "filtered":
            raise RunStopped(f"{self._connection.endpoint.url} filters even '{_QUESTION}'")
        self._check_name(first.model)
        # A model that hides its reasoning uses up its tokens and shows no text.
        ran_out_silently = first.reply.finish == "length" and not first.reply.text.strip()
        is_reasoning_model = first.reasoned or ran_out_silently
        has_logprobs = not is_reasoning_model and any(first.top_tokens) and "logprobs" not in settings["omit"]
        if self._chosen.mode == "logprobs" and not has_logprobs:
            raise RunStopped(f"--bias-mode logprobs: {self._model} gives no log-probabilities of its answer")
        longer = self._ask((self._messages[0], ("user", f"{_QUESTION} ...")))
        settings["counts_tokens"] = longer.prompt_tokens > first.prompt_tokens
        takes_prefill = not is_reasoning_model and self._takes_prefill(first)
        if is_reasoning_model:
            settings["min_tokens"] = _REASONING_TOKENS
        elif takes_prefill and not self._connection.endpoint.hosted:
            settings["min_tokens"] = 1
        return Abilities.of_language_model("prefill" if takes_prefill else "chat", has_logprobs, settings)

    def _ask(self, messages: Messages) -> Completion:
        """Send the messages. If the server refuses a field, change the settings and send them again."""
        while True:
            try:
                request = Request("choose", messages, temperature=_TEMPERATURE)
                return complete(self._connection, self._model, request, self._settings)
            except Rejected as error:
                is_invalid = error.status in (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY)
                if not is_invalid or not self._adapt(error):
                    raise

    def _adapt(self, error: Rejected) -> bool:
        """Change the settings to avoid this error. Returns False if there is nothing left to change."""
        settings, omit = self._settings, self._settings["omit"]
        server_message = str(error).partition("(")[2]  # `Connection` puts it in parentheses
        named = {error.param} if error.param else set(re.findall(r"\w+", server_message))
        named -= set(omit)
        if "max_tokens" in named and settings["token_field"] == "max_tokens":
            settings["token_field"] = "max_completion_tokens"
        elif "top_logprobs" in named and settings["top_logprobs"] > _FEWER_TOP_LOGPROBS:
            settings["top_logprobs"] = _FEWER_TOP_LOGPROBS
        elif named & {"temperature", "top_p", "logprobs"} and "reasoning_effort" not in settings["fields"]:
            settings["fields"]["reasoning_effort"] = "none"  # some models take these only without reasoning
        elif named & {"logprobs", "top_logprobs"}:
            omit += ["logprobs", "top_logprobs"]
        elif refused := [name for name in _OPTIONAL if name in named]:
            omit += refused
        elif sent := [name for name in _SAMPLERS if name in settings["fields"] and name not in omit]:
            omit += sent  # a strict server that does not say which field it refused
        else:
            return False
        return True

    def _check_name(self, answered_by: str) -> None:
        """Stop if another model answered. llama.cpp answers to any name with whichever model it has loaded."""
        if not answered_by or answered_by.startswith(self._model) or self._connection.endpoint.azure:
            return
        listing = self._connection.look_up("/models")
        served = [entry.get("id") for entry in listing.get("data") or ()] if isinstance(listing, dict) else []
        if served and self._model not in served:
            raise RunStopped(
                f"{self._connection.endpoint.url} has no model '{self._model}'; '{answered_by}' answered instead"
            )

    def _takes_prefill(self, plain: Completion) -> bool:
        """Whether the server continues a final assistant message instead of starting a new turn.

        If it does, it either echoes the prefill, or the prompt grows only by the prefill. A new turn would add the
        chat template's markers too.
        """
        settings = self._settings | {"omit": list(self._settings["omit"])}
        request = Request("sample", (*self._messages, ("assistant", _PREFILL)), temperature=_TEMPERATURE)
        for omitted in ([], list(CONTINUE)):
            settings["omit"] += omitted
            try:
                continued = complete(self._connection, self._model, request, settings)
            except Rejected:
                continue
            echoes = continued.reply.text.startswith(_PREFILL)
            added_tokens = continued.prompt_tokens - plain.prompt_tokens
            if echoes or (plain.prompt_tokens and 0 < added_tokens <= _PREFILL_TOKENS):
                self._settings.update(omit=settings["omit"], echoes_prefill=echoes)
                return True
            break
        return False
