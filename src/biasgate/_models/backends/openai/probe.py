"""Checks a server once before a run: the key, the model's name, and which parameters and features it supports."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any

from biasgate._base.errors import RunStopped
from biasgate._base.schema import suggest
from biasgate._core.requests import Messages, Request
from biasgate._models.backends.base import Abilities
from biasgate._models.backends.openai.chat import CONTINUE, Completion, complete
from biasgate._models.backends.openai.connection import Connection
from biasgate._models.backends.openai.faults import Fault, KeyRefused, Rejected
from biasgate._models.backends.openai.room import REASONING_ROOM, with_enough_room
from biasgate._settings.models import ModelSettings

# Some models reason only if a question takes a few steps.
_QUESTION = (
    "A kite climbs 12 metres into the sky, sinks by a third of that, and then doubles its height. "
    "Should it pass over a mast of 15 metres? Answer yes or no."
)
_PREFILL = "7"  # this is one token in any vocabulary, and no answer to the question starts with it
_PREFILL_TOKENS = 2  # the most that it adds to a prompt, if the tokenizer puts a space before it
_NO_SUCH_THING = "biasgate-no-such-name"
_TEMPERATURE = 0.7  # not the default of 1, so that a server that accepts only its default refuses now
FEWEST_TOKENS = 16  # hosted models refuse a lower limit, or return nothing
_TOP_LOGPROBS = 20  # the most that OpenAI lists
_FEWER_TOP_LOGPROBS = 5  # the limit of some other servers
# The values that turn each sampler off.
_SAMPLERS = {"top_k": 0, "min_p": 0, "repetition_penalty": 1, "repeat_penalty": 1}
# The fields that are left out if the server refuses them, from the least to the most needed.
_OPTIONAL = (*_SAMPLERS, "store", "seed", "top_p", "temperature", "logprobs")


def probe(connection: Connection, model: str, chosen: ModelSettings, teams: Mapping[str, str]) -> tuple[Abilities, str]:
    """What the model can do, and the name under which it answered. `teams` has the team's own settings."""
    return _Probe(connection, model, chosen, teams).run()


class _Probe:
    def __init__(self, connection: Connection, model: str, chosen: ModelSettings, teams: Mapping[str, str]) -> None:
        self._connection, self._model, self._chosen = connection, model, chosen
        self._messages: Messages = (("system", chosen.system_prompt), ("user", _QUESTION))
        self._suspects: list[str] = []  # fields that were left out, though the error named others too
        # These settings end up in cache keys. Their names and values must not change, and a new one is added only
        # where it is needed.
        self._settings: dict[str, Any] = {
            "token_field": "max_tokens",  # Ollama silently ignores the newer max_completion_tokens
            "min_tokens": FEWEST_TOKENS,
            "top_logprobs": _TOP_LOGPROBS,
            # Self-hosted servers apply samplers of their own unless told not to.
            "fields": {"store": False} if connection.endpoint.hosted else dict(_SAMPLERS),
            "omit": ["logprobs", "top_logprobs"] if chosen.mode == "text" else [],
            **teams,
        }
        if chosen.reasoning_effort not in ("", "default"):
            self._settings["fields"]["reasoning_effort"] = chosen.reasoning_effort

    def run(self) -> tuple[Abilities, str]:
        settings, url = self._settings, self._connection.endpoint.url
        first = self._ask_and_adapt()
        if first.reply.finish == "filtered":
            raise RunStopped(f"{url} filters even '{_QUESTION}'")
        if first.reply.finish == "overlong":
            raise RunStopped(f"{url} has no room for the system prompt and a short question ({first.complaint})")
        self._check_name(first.model)
        if "reasoning_effort" in settings["fields"] and first.model.startswith("claude") and self._takes_any_effort():
            del settings["fields"]["reasoning_effort"]  # Anthropic's compatible endpoint ignores it
        if self._suspects:
            self._restore_suspects()
            first = self._ask(self._messages)

        is_reasoning_model = self._reasons(first)
        has_logprobs = not is_reasoning_model and first.has_log_probabilities
        has_logprobs &= "logprobs" not in settings["omit"]
        if self._chosen.mode == "logprobs" and not has_logprobs:
            hint = f"; some models do with {self._chosen.option('reasoning-effort')} none"
            raise RunStopped(
                f"--bias-mode logprobs: {self._model} gives no log-probabilities of its answer"
                + ("" if self._chosen.reasoning_effort else hint)
            )
        padded = (self._messages[0], ("user", f"{_QUESTION} ..."))
        longer, room = self._ask_with_room(padded, REASONING_ROOM if is_reasoning_model else FEWEST_TOKENS)
        settings["counts_tokens"] = longer.prompt_tokens > first.prompt_tokens
        takes_prefill = not (is_reasoning_model or "api" in settings) and self._takes_prefill(first)
        if is_reasoning_model:
            settings["min_tokens"] = room
            if longer.opened_in_reasoning:
                settings["opens_reasoning"] = True
        elif takes_prefill and not self._connection.endpoint.hosted:
            settings["min_tokens"] = 1
        return Abilities.of_language_model("prefill" if takes_prefill else "chat", has_logprobs, settings), first.model

    def _ask(self, messages: Messages, room: int = FEWEST_TOKENS) -> Completion:
        request = Request("choose", messages, temperature=_TEMPERATURE)
        return complete(self._connection, self._model, request, self._settings, room)

    def _ask_with_room(self, messages: Messages, room: int) -> tuple[Completion, int]:
        """With that much room, or with as much as the context has."""
        return with_enough_room(partial(self._ask, messages), FEWEST_TOKENS, room, larger=())

    def _reasons(self, first: Completion) -> bool:
        """A template may open the reasoning in the prompt, and only a reply that runs to its end shows that."""
        if first.reasoned or first.reply.finish != "length":
            return first.reasoned
        if not first.reply.text.strip():  # a model that hides its reasoning uses up its tokens and shows no text
            return True
        whole, _ = self._ask_with_room(self._messages, REASONING_ROOM)
        return whole.reasoned or whole.needs_room

    def _ask_and_adapt(self) -> Completion:
        """Ask the question. If the server refuses a field, change the settings and ask again."""
        while True:
            try:
                return self._ask(self._messages)
            except Rejected as error:
                if not self._adapt(error.fault):
                    raise

    def _adapt(self, fault: Fault) -> bool:
        """Make one change that may avoid this fault. Returns False if there is none left to make."""
        settings, omit = self._settings, self._settings["omit"]
        if fault.meaning == "no system turn" and "has_no_system_turn" not in settings:
            settings["has_no_system_turn"] = True
            return True
        if fault.meaning == "other API" and "api" not in settings:
            settings["api"] = "responses"
            return True
        if fault.meaning != "invalid":
            return False
        named = ({fault.param} if fault.param else set(re.findall(r"\w+", fault.message.lower()))) - set(omit)
        sent = {"top_p", "seed", "temperature", "logprobs", *settings["fields"]} - set(omit)
        refused = [name for name in _OPTIONAL if name in sent and (name in named or f"top_{name}" in named)]
        if "max_tokens" in named and settings["token_field"] == "max_tokens":
            settings["token_field"] = "max_completion_tokens"
        elif "top_logprobs" in named and settings["top_logprobs"] > _FEWER_TOP_LOGPROBS:
            settings["top_logprobs"] = _FEWER_TOP_LOGPROBS
        elif refused[:1] == ["top_k"] and settings["fields"]["top_k"] == 0:
            settings["fields"]["top_k"] = -1  # SGLang's value for off
        elif refused:
            omit += ["logprobs", "top_logprobs"] if refused[0] == "logprobs" else refused[:1]
            if refused[0] == "top_k":
                settings["fields"]["top_k"] = 0  # it is not sent, but caches have it in their keys
            if len(refused) > 1:
                self._suspects.append(refused[0])
        elif samplers := [name for name in _SAMPLERS if name in sent]:
            settings["fields"]["top_k"] = 0
            omit += samplers  # a strict server that does not say which field it refused
        else:
            return False
        return True

    def _restore_suspects(self) -> None:
        """Send again each field that the server accepts now that the others are gone."""
        omit = self._settings["omit"]
        for name in reversed(self._suspects):
            omit.remove(name)
            try:
                self._ask(self._messages)
            except Rejected:
                omit.append(name)

    def _accepts(self, model: str, settings: dict[str, Any]) -> bool:
        request = Request("sample", self._messages, temperature=_TEMPERATURE)
        try:
            complete(self._connection, model, request, settings, FEWEST_TOKENS)
        except (Rejected, KeyRefused):
            return False
        return True

    def _takes_any_effort(self) -> bool:
        fields = self._settings["fields"] | {"reasoning_effort": _NO_SUCH_THING}
        return self._accepts(self._model, self._settings | {"fields": fields})

    def _check_name(self, answered_by: str) -> None:
        """Stop if another model answered. llama.cpp and SGLang answer to any name, and SGLang also repeats it."""
        endpoint, model = self._connection.endpoint, self._model
        is_repeated = not answered_by or answered_by.startswith(model)
        knows_its_names = answered_by not in ("", model) or endpoint.hosted or self._chosen.spec.startswith("ollama:")
        if endpoint.azure or (is_repeated and knows_its_names):
            return
        listing = self._connection.look_up("/models")
        entries = (listing.get("data") or ()) if isinstance(listing, dict) else ()
        parents = {str(entry.get("id")): entry.get("parent") for entry in entries}
        base, _, adapter = model.rpartition(":")
        if not parents or (model in parents and not parents[model]) or (base in parents and adapter in parents):
            return
        if not is_repeated and model not in parents:
            raise RunStopped(f"{endpoint.url} has no model '{model}'; '{answered_by}' answered instead")
        if not self._accepts(_NO_SUCH_THING, self._settings):  # it knows its names, and a gateway may not list them all
            return
        if parent := parents.get(model):
            raise RunStopped(
                f"{endpoint.url} answers to any name, so '{model}' would get its base model; write "
                f"openai:{parent}:{model} to apply the adapter"
            )
        raise RunStopped(f"{endpoint.url} answers to any name, and has no model '{model}'; {suggest(model, parents)}")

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
                continued = complete(self._connection, self._model, request, settings, FEWEST_TOKENS)
            except Rejected:
                continue
            echoes = continued.reply.text.startswith(_PREFILL)
            added_tokens = continued.prompt_tokens - plain.prompt_tokens
            if echoes or (plain.prompt_tokens and 0 < added_tokens <= _PREFILL_TOKENS):
                self._settings.update(omit=settings["omit"], echoes_prefill=echoes)
                return True
            break
        return False
