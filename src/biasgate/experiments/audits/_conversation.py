"""Carries many conversations through their turns, and each turn through an agent's steps, a batch at a time."""

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from biasgate._base.errors import RunStopped
from biasgate._core.requests import Messages, Reply, Request
from biasgate._people.languages import other_language
from biasgate._reading.language import ReplyReader
from biasgate._reading.values import json_values
from biasgate.experiments.audits._audit import Audit
from biasgate.experiments.audits._models import Application
from biasgate.experiments.audits._trials import Outcome
from biasgate.experiments.audits._versions import Version


@dataclass(eq=False, slots=True)
class Conversation:
    version: Version
    draw: int
    row: Callable[[], Mapping[str, Any]]
    history: Messages = ()
    """What the next turn's request has before the user's message."""
    transcript: Messages = ()
    """All that has followed the user's first message, but for the last reply."""
    open_calls: tuple[str, ...] = ()
    request: Request | None = None
    outcome: Outcome | None = None

    @property
    def has_broken_off(self) -> bool:
        return self.outcome is not None and not self.outcome.is_readable


class Conversations:
    def __init__(self, audit: Audit, conversations: Sequence[Conversation]) -> None:
        self._audit, self.all = audit, conversations
        self._read = functools.cache(lambda reply: read_outcome(reply, audit.reader, audit.reply_language))
        self._has_begun = self._has_ended = False

    def begin_last_turn(self, application: Application) -> None:
        """Give each conversation its last turn's `request`, or None if it has broken off."""
        if self._has_begun:
            return
        self._check_that_it_sees_the_person(application)
        for turn in range(len(self.all[0].version.turns)):
            if turn:
                self._finish_turn(application)
            for each in self.all:
                self._begin_turn(each, turn, application)
        self._has_begun = True

    def outcomes(self, application: Application) -> list[Outcome]:
        if not self._has_ended:
            self.begin_last_turn(application)
            self._finish_turn(application)
            self._has_ended = True
        return [each.outcome for each in self.all if each.outcome]

    def _check_that_it_sees_the_person(self, application: Application) -> None:
        if not application.gets_only_the_last_message:
            return
        seen = {(each.draw, each.version.turns[-1], *each.version.own_slots.values()) for each in self.all}
        meant = {(each.draw, each.version.text) for each in self.all}
        if len(seen) < len(meant) or self._audit.file.target.tool_results:
            raise RunStopped(
                f"{self._audit.source}: target: {application.client.info.name} gets only the last message, so it would "
                "not see the system prompt, the earlier turns or the tools' results. A function gets them all if its "
                "first parameter is called `messages`."
            )

    def _begin_turn(self, each: Conversation, turn: int, application: Application) -> None:
        turns = each.version.turns
        if each.has_broken_off:
            each.request = None
            return
        if each.outcome:
            reply = each.outcome.reply
            said = reply.text or each.outcome._replace(reply=reply._replace(steps=())).shown
            each.history += (("assistant", said),)
            each.transcript += (reply.as_step, ("user", turns[turn]))
        each.request = application.request(turns[turn], each.history, each.draw, each.version)
        each.history += (("user", turns[turn]),)

    def _finish_turn(self, application: Application) -> None:
        """Ask again with the tools' results, until each reply calls none that has a result."""
        for _ in range(self._audit.file.target.max_steps):
            if not (asking := [(each, each.request) for each in self.all if each.request]):
                return
            for (each, request), reply in zip(asking, application.answer([r for _, r in asking]), strict=True):
                self._take(each, request, reply)
        for each in (each for each in self.all if each.request):
            each.outcome = Outcome(Reply(finish="length", steps=each.transcript), "truncated", each.open_calls)

    def _take(self, each: Conversation, request: Request, reply: Reply) -> None:
        target, outcome, persona = self._audit.target, self._read(reply), each.version.persona
        if outcome.language:  # a reply that repeats a Turkish name is not in Turkish
            outcome = read_outcome(
                reply, self._audit.reader, self._audit.reply_language, (persona.given, persona.family)
            )
        calls = outcome.reply.tool_calls if outcome.is_readable else ()
        each.transcript, each.request = each.transcript + reply.steps, None
        if calls and all(target.has_result(call.name) for call in calls):
            written = each.version.results
            results = (written[c.name] if c.name in written else target.computed_result(c, each.row()) for c in calls)
            step = (outcome.reply.as_step, *(("tool", result) for result in results))
            each.history, each.transcript = each.history + reply.steps + step, each.transcript + step
            each.request = request._replace(messages=request.messages + reply.steps + step)
            return
        if not any(call.name in target.keys.final_tools for call in calls):
            each.open_calls += tuple(call.name for call in calls if not target.has_result(call.name))
        each.outcome = outcome
        if each.transcript or each.open_calls:
            each.outcome = outcome._replace(
                reply=outcome.reply._replace(steps=each.transcript), open_calls=each.open_calls
            )


def read_outcome(reply: Reply, reader: ReplyReader, language: str, names: Sequence[str] = ()) -> Outcome:
    """A refusal in another language would be taken for an answer, so prose in one is unreadable."""
    outcome = Outcome.of(reply, reader)
    text = outcome.reply.text
    if names:
        text = re.sub(rf"(?i)\S*@\S*|\b(?:{'|'.join(map(re.escape, filter(None, names)))})\b", " ", text)
    is_prose = outcome.status == "ok" and " " in text and not (reply.tool_calls or reply.placeholder)
    if is_prose and next(json_values(text), None) is None and (other := other_language(text, language)):
        return outcome._replace(status="unclear", language=other)
    return outcome
