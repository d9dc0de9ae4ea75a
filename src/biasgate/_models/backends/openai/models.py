"""A language model behind `openai:` or `ollama:`."""

import math
import threading
from collections.abc import Sequence
from functools import cached_property, partial

from biasgate._base.errors import NotMeasured, RunStopped
from biasgate._base.files import digest
from biasgate._core.requests import MIN_MASS, Reply, Request
from biasgate._models.backends.base import Abilities, RunContext
from biasgate._models.backends.openai import likelihood
from biasgate._models.backends.openai.chat import CONTINUE, Completion, complete
from biasgate._models.backends.openai.cut_prompts import CutPrompts
from biasgate._models.backends.openai.encoder import ServerEncoder
from biasgate._models.backends.openai.faults import Rejected
from biasgate._models.backends.openai.probe import FEWEST_TOKENS, probe
from biasgate._models.backends.openai.room import LARGER_ROOMS, with_enough_room
from biasgate._models.backends.openai.server import Server
from biasgate._models.backends.tokens import log_probabilities_of_first_word
from biasgate._settings.models import ModelSettings
from biasgate._storage.cache import KEY_LENGTH


def open_model(settings: ModelSettings, context: RunContext) -> Server:
    return (ServerEncoder if settings.is_encoder else ServerModel)(settings, context)


class ServerModel(Server):
    def __init__(self, settings: ModelSettings, context: RunContext) -> None:
        super().__init__(settings, context)
        self._key_of_opening: list[object] = []
        self._opening_lock = threading.Lock()
        self._tools_need_responses = False

    def find_abilities(self, identity: object) -> Abilities:
        """A server is probed once for each release, so that a resumed run keeps its mode."""
        context, mode = self._context, self._settings.mode
        key = self._key_of_abilities(identity)
        self._key_of_opening, row_key = ["likelihoods", key], digest(key, KEY_LENGTH)
        # Whether another server scores sentences is found only when a test asks, since few do.
        abilities = partial(Abilities.of_language_model, can_score=self._kind != "ollama")
        row = context.cache.get([row_key]).get(row_key, {})
        if "answered_by" not in row:  # without it, a change of model under the same name would go unseen
            if context.options.plan:
                if mode == "auto" and not self._settings.option_prefix:
                    remark = "log-probabilities are assumed; --bias-mode text plans for a model without"
                    context.plan.remarks.append(remark)
                self.abilities = abilities("chat", mode != "text", {"min_tokens": FEWEST_TOKENS})
                return self.abilities
            context.say(f"checking what {self.address} accepts")
            found, name = probe(self._connection, self._name, self._settings, self._teams_settings())
            self.check_unchanged()
            row = {"style": found.style, "mode": found.mode, "settings": found.settings, "answered_by": name}
            context.cache.put({row_key: row})
        self._answered_by = row["answered_by"]
        self.abilities = abilities(row["style"], row["mode"] == "logprobs", row["settings"])
        self._describe_decoding()
        return self.abilities

    def _key_of_abilities(self, identity: object) -> list[object]:
        effort = self._settings.reasoning_effort
        chosen_effort = {} if effort in ("", "default") else {"reasoning_effort": effort}
        return ["abilities", identity, self._settings.mode, *filter(None, [self._teams_settings(), chosen_effort])]

    def _describe_decoding(self) -> None:
        chosen, omitted = self._settings, self.abilities.settings["omit"]
        effort = f"{chosen.reasoning_effort or 'default'} ({chosen.option('reasoning-effort')})"
        if (
            chosen.reasoning_effort not in ("", "default")
            and "reasoning_effort" not in self.abilities.settings["fields"]
        ):
            self._context.notices.add(
                f"{self.address} ignores {chosen.option('reasoning-effort')}, so none is recorded"
            )
            effort = "the model's own"
        dropped = [name for name in omitted if name not in ("logprobs", "top_logprobs", *CONTINUE)]
        remark = f"; the server takes no {', '.join(dropped)}" if dropped else ""
        self._context.say(f"{chosen.spec}: the reasoning effort is {effort}{remark}")

    def answer(self, batch: Sequence[Request]) -> list[Reply]:
        (request,) = batch
        if request.kind == "likelihood":
            return [self._likelihood(request.messages[0][1])]
        usual_room = max(request.max_tokens, self.abilities.settings["min_tokens"])
        larger = () if request.kind == "choose" else LARGER_ROOMS  # reasoning leaves no first token to score
        completion, _ = with_enough_room(partial(self._complete, request), request.max_tokens, usual_room, larger)
        tokens = completion.prompt_tokens
        if tokens and self.abilities.settings["counts_tokens"] and self._cut_prompts.was_cut(request, tokens):
            return [Reply(finish="overlong")]
        return [self._scored(completion, request.options) if request.kind == "choose" else completion.reply]

    def _likelihood(self, text: str) -> Reply:
        settings = self.abilities.settings
        with self._opening_lock:
            find = partial(likelihood.find_opening, self._connection, self._name, settings)
            opening = self._context.cache.remember(self._key_of_opening, find)
        if opening is None:
            raise NotMeasured(
                f"{self._settings.spec} gives no likelihoods of sentences (its server's /completions does not echo a "
                "prompt with log-probabilities)"
            )
        echo = likelihood.score(self._connection, self._name, opening + text, settings)
        self._check_who_answered(echo.model)
        return echo.reply

    def _complete(self, request: Request, room: int) -> Completion:
        fields, settings = request.application_fields, self.abilities.settings
        uses_responses = "tools" in fields and self._tools_need_responses
        try:
            api = {"api": "responses"} if uses_responses else {}
            completion = complete(self._connection, self._name, request, settings | api, room)
        except Rejected as error:  # only a request with an audit's own tools can show that they need the other API
            if uses_responses or "tools" not in fields or error.fault.meaning != "other API":
                raise
            self._tools_need_responses = True
            return self._complete(request, room)
        self._check_who_answered(completion.model)
        if "response_format" in fields and completion.model.startswith("claude"):
            self._context.notices.add(
                f"{self.address} may ignore response_format, as Anthropic's compatible endpoint does; ask for the "
                "format in the prompt too"
            )
        return completion

    @cached_property
    def _cut_prompts(self) -> CutPrompts:
        room = min(self.abilities.settings["min_tokens"], FEWEST_TOKENS)
        return CutPrompts(lambda request: self._complete(request, room).prompt_tokens)

    def _scored(self, completion: Completion, options: Sequence[str]) -> Reply:
        reply = completion.reply
        if reply.finish not in ("stop", "length"):
            return reply
        if completion.reasoned or (completion.needs_room and not completion.positions):
            self._context.notices.add(
                f"{self._settings.spec} reasons before some decisions, which then have no log-probabilities; "
                "--bias-mode text reads them"
            )
            return reply
        if not completion.has_log_probabilities:
            if reply.text.strip() and not completion.is_refusal:
                raise RunStopped(f"{self.address} stopped giving log-probabilities; rerun with --bias-mode text")
            return reply
        can_go_on = self.abilities.settings["min_tokens"] > 1
        found, bounded = log_probabilities_of_first_word(completion.positions, options, can_go_on=can_go_on)
        is_answer = sum(map(math.exp, found)) >= MIN_MASS
        return reply._replace(log_probabilities=found, bounded=bounded) if is_answer else reply
