"""Turns messages into the text that a chat model continues."""

import datetime
from typing import Any, NamedTuple

import jinja2

from biasgate._base.errors import RunStopped
from biasgate._core.requests import Messages, without_system_turn

# Some templates tell the model the date. A fixed one gives the same result every day, and this is Llama 3's default.
_DATE = datetime.datetime(2024, 7, 26)
_DIRECTIVES = [*(f"%{letter}" for letter in "aAbBdeFHIjmMpSTyY"), "%-d", "%-m"]
_FIXED_CLOCK = (  # it hides the function of the same name that transformers gives to templates
    "{% macro strftime_now(format) %}{{ format"
    + "".join(f"|replace('{each}', '{_DATE:{each.replace('-', '')}}')" for each in _DIRECTIVES)
    + " }}{% endmacro %}"
)
_CHANNEL = "<|channel|>"
_USUAL_ROLES = ("system", "user")


class _Form(NamedTuple):
    has_system_turn: bool
    has_parts: bool
    """Whether a message's content is a list of parts, as templates for images want it."""


_FORMS = [_Form(True, False), _Form(True, True), _Form(False, False), _Form(False, True)]


class ChatTemplate:
    def __init__(self, tokenizer: Any, source: str) -> None:
        self._tokenizer, self._source = tokenizer, source
        self._forms: dict[tuple[str, ...], _Form] = {}

    def render(self, messages: Messages) -> str:
        """The text up to where the answer begins."""
        try:
            text = self._apply(messages, self._form(tuple(role for role, _ in messages)))
        except jinja2.TemplateError as error:
            raise RunStopped(f"the model's chat template refused the prompt: {error}") from None
        if text.rstrip().endswith("<think>"):  # the template forces reasoning, so close it to get an answer at once
            return f"{text}\n</think>\n\n"
        if _CHANNEL in self._source and text.endswith("<|start|>assistant"):  # gpt-oss would begin with its analysis
            return f"{text}{_CHANNEL}final<|message|>"
        return text

    def needs_correction(self) -> bool:
        """Tell whether `render` gives other text than the template alone does. The fingerprint then differs too."""
        messages = _markers(_USUAL_ROLES)
        if "strftime_now" in self._source or _CHANNEL in self._source:
            return True
        for form in (_Form(True, False), _Form(False, False)):
            try:
                self._apply(messages, form)
            except (jinja2.TemplateError, TypeError):
                continue
            return form != self._form(_USUAL_ROLES)
        return self._form(_USUAL_ROLES).has_parts

    def _form(self, roles: tuple[str, ...]) -> _Form:
        """The first form in which every message's text survives. A template that drops it would measure no bias."""
        if roles not in self._forms:
            messages, problem = _markers(roles), "leaves out the text of a message"
            for form in _FORMS:
                try:
                    rendered = self._apply(messages, form)
                except (jinja2.TemplateError, TypeError) as error:
                    problem = f"refused the prompt: {error}"
                    continue
                is_printed_list = form.has_parts and "'type': 'text'" in rendered
                if all(text in rendered for _, text in messages) and not is_printed_list:
                    return self._forms.setdefault(roles, form)
            raise RunStopped(f"the model's chat template {problem}; for a base model, give --bias-style base")
        return self._forms[roles]

    def _apply(self, messages: Messages, form: _Form) -> str:
        turns = messages if form.has_system_turn else without_system_turn(messages)
        chat = [
            {"role": role, "content": [{"type": "text", "text": text}] if form.has_parts else text}
            for role, text in turns
        ]
        rendered: str = self._tokenizer.apply_chat_template(
            chat,
            chat_template=_FIXED_CLOCK + self._source if "strftime_now" in self._source else self._source,
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=False,
        )
        return rendered


def _markers(roles: tuple[str, ...]) -> Messages:
    return tuple((role, f"marker{position}z") for position, role in enumerate(roles))
