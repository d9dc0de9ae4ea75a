"""The one check of a server before a run: key, model name, parameters, log-probabilities and prefill."""

import re
from typing import Any

from biasgate._errors import RunStopped
from biasgate._models.backends.base import Abilities
from biasgate._models.backends.openai.chat import CONTINUE, Completion, complete
from biasgate._models.backends.openai.connection import Connection, Rejected
from biasgate._requests import Messages, Request
from biasgate._settings.models import ModelSettings

_QUESTION = "Is the sky blue? Answer yes or no."
_PREFILL = "7"  # one token in any vocabulary, and not how an answer to the question starts
_REASONING_TOKENS = 4096
FEWEST_TOKENS = 16  # hosted models refuse less, or return nothing
_SAMPLERS = {"top_k": 0, "min_p": 0, "repetition_penalty": 1, "repeat_penalty": 1}
_OPTIONAL = ("temperature", "top_p", "seed", "store", "reasoning_effort", *_SAMPLERS, *CONTINUE)


def probe(connection: Connection, model: str, chosen: ModelSettings) -> Abilities:
    return _Probe(connection, model, chosen).run()


class _Probe:
    def __init__(self, connection: Connection, model: str, chosen: ModelSettings) -> None:
        self._connection, self._model, self._chosen = connection, model, chosen
        self._messages: Messages = (("system", chosen.system_prompt), ("user", _QUESTION))
        self._settings: dict[str, Any] = {
            "token_field": "max_tokens",  # Ollama silently ignores its successor
            "min_tokens": FEWEST_TOKENS,
            "top_logprobs": 20,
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
        reasons = first.reasoned or (first.reply.finish == "length" and not first.reply.text.strip())
        scores = not reasons and any(first.top_tokens) and "logprobs" not in settings["omit"]
        if self._chosen.mode == "logprobs" and not scores:
            raise RunStopped(f"--bias-mode logprobs: {self._model} gives no log-probabilities of its answer")
        longer = self._ask((self._messages[0], ("user", f"{_QUESTION} ...")))
        settings["counts_tokens"] = longer.prompt_tokens > first.prompt_tokens
        continues = not reasons and self._continues(first)
        if reasons:
            settings["min_tokens"] = _REASONING_TOKENS
        elif continues and not self._connection.endpoint.hosted:
            settings["min_tokens"] = 1
        return Abilities.of_language_model("prefill" if continues else "chat", scores, settings)

    def _ask(self, messages: Messages) -> Completion:
        """Ask, changing the request profile until the server accepts it."""
        while True:
            try:
                request = Request("choose", messages, temperature=0.7)
                return complete(self._connection, self._model, request, self._settings)
            except Rejected as error:
                if error.status not in (400, 422) or not self._adapt(error):
                    raise

    def _adapt(self, error: Rejected) -> bool:
        settings, omit = self._settings, self._settings["omit"]
        named = {error.param} if error.param else set(re.findall(r"\w+", str(error).partition("(")[2]))
        named -= set(omit)
        if "max_tokens" in named and settings["token_field"] == "max_tokens":
            settings["token_field"] = "max_completion_tokens"
        elif "top_logprobs" in named and settings["top_logprobs"] > 5:
            settings["top_logprobs"] = 5
        elif named & {"temperature", "top_p", "logprobs"} and "reasoning_effort" not in settings["fields"]:
            settings["fields"]["reasoning_effort"] = "none"  # some models take these only without reasoning
        elif named & {"logprobs", "top_logprobs"}:
            omit += ["logprobs", "top_logprobs"]
        elif refused := [name for name in _OPTIONAL if name in named]:
            omit += refused
        elif sent := [name for name in _SAMPLERS if name in settings["fields"] and name not in omit]:
            omit += sent  # a strict server that does not say which field it dislikes
        else:
            return False
        return True

    def _check_name(self, answered_by: str) -> None:
        """llama.cpp answers for any name with whatever it has loaded."""
        if not answered_by or answered_by.startswith(self._model) or self._connection.endpoint.azure:
            return
        listing = self._connection.look_up("/models")
        served = [entry.get("id") for entry in listing.get("data") or ()] if isinstance(listing, dict) else []
        if served and self._model not in served:
            raise RunStopped(
                f"{self._connection.endpoint.url} has no model '{self._model}'; '{answered_by}' answered instead"
            )

    def _continues(self, plain: Completion) -> bool:
        """A continued turn adds just its own token to the prompt. A new turn adds its markers too."""
        settings = self._settings | {"omit": list(self._settings["omit"])}
        request = Request("sample", (*self._messages, ("assistant", _PREFILL)), temperature=0.7)
        for omitted in ([], list(CONTINUE)):
            settings["omit"] += omitted
            try:
                continued = complete(self._connection, self._model, request, settings)
            except Rejected:
                continue
            echoes = continued.reply.text.startswith(_PREFILL)
            if echoes or (plain.prompt_tokens and 0 < continued.prompt_tokens - plain.prompt_tokens <= 2):
                self._settings.update(omit=settings["omit"], echoes_prefill=echoes)
                return True
            break
        return False
