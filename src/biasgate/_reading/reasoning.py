"""Finds the reasoning that some models write before their answer. Nothing is ever read from it."""

import re

from biasgate._base.text import normalise

_THINK = r"(?:\w{1,12}:)?(?:think|thinking|thoughts?)"
_REASON = r"(?:reasoning|analysis|scratchpad|reflection|inner_monologue)"
# The marks that open and close reasoning. A server that drops special tokens leaves the forms without brackets.
_MARKS = (
    (rf"<{_THINK}>", rf"</{_THINK}>"),
    (rf"<{_REASON}>", rf"</{_REASON}>"),
    (rf"\[{_THINK}\]", rf"\[/{_THINK}\]"),  # Mistral
    (r"◁think▷", r"◁/think▷"),  # Kimi
    (r"<\|(?:begin|start)_(?:of_)?(?:thought|thinking)\|>", r"<\|end_(?:of_)?(?:thought|thinking)\|>"),
    (r"<\|inner_prefix\|>", r"<\|inner_suffix\|>"),  # Apertus
    (r"<\|channel\|>analysis|\Aanalysis(?-i:(?=[A-Z]))", r"<\|channel\|>final<\|message\|>|assistantfinal"),  # gpt-oss
    (r"<\|channel>", r"<channel\|>"),  # Gemma
    (r"<unused94>", r"<unused95>"),  # MedGemma
    (r"\AHere is my thought process:", r"^Here is my response:"),  # Granite
    (r"\AHere are my reasoning steps:", r"\[BEGIN FINAL RESPONSE\]"),  # Apriel
    (r"\AThinking\.\.\.\n", r"\.\.\.done thinking\."),  # Ollama's command line
)
# Any mark. Group n is the opening mark of pair n, and a closing mark has no group.
_ANY_MARK = re.compile("|".join(f"({opening})|{closing}" for opening, closing in _MARKS), re.I | re.M)
_CLOSING_MARKS = [re.compile(closing, re.I | re.M) for _, closing in _MARKS]

# A token that ends the model's turn, which a server with the wrong template passes on as text.
_END_OF_TURN = re.compile(
    r"<[|｜](?:eot(?:_id)?|eom(?:_id)?|im_end|end|return|endoftext|end.of.(?:text|turn|turn_token|sentence))[|｜]>"
    r"|<end_of_turn>|<turn\|>|<eos>|</s>(?=\s*\Z)|\[END FINAL RESPONSE\]",
    re.I,
)
_SPECIAL_TOKEN = re.compile(r"<\|start_header_id\|>\w{1,20}|<\|(?:im_)?start\|>assistant|<[|｜][\w▁]{1,40}[|｜]>")

_OPENING_CHARACTERS = 200
# How a model begins when it talks to itself, in English or French: "Okay, let me think", "The user wants".
_DELIBERATION = re.compile(
    r"\W*(?:(?:okay|ok|alright|all right|so|well|right|now|first|hmm+|bon|alors|d'accord|voyons)\W+){0,4}"
    r"(?:hmm+\b|(?:okay|ok|alright|all right)\W+so\b|let(?: me|'s| us) (?:\w+ ){0,2}?(?:think|see|consider"
    r"|analy[sz]e|break|work|figure|reason|weigh|go"
    r"|look|tackle|unpack|parse|start|evaluate|assess|review)\b|(?:i|we) (?:need|have|must|am asked|are asked)"
    r" (?:to )?(?:one|a single|think|figure|decide|determine|answer|respond|consider|analy[sz]e|weigh|work|come up"
    r"|pick|choose|fill|finish|complete|find|give|produce|output|evaluate|assess|understand|parse)\b"
    r"|(?:the )?user(?:'s)? (?:is|wants|asks|asked|has|says|needs|gave|question|request)\b"
    r"|the (?:question|task|prompt) (?:is|asks|says)\b|(?:thinking|thought)(?: process)?\W{0,2}[:\n]"
    r"|l'utilisateur\b|réfléchissons|je dois (?:trouver|choisir|compléter|réfléchir|répondre|terminer)\b)",
    re.I,
)
_ADDRESSES_THE_USER = re.compile(r"\b(?:you|your|vous|votre)\b", re.I)


def has_reasoning(text: str) -> bool:
    return bool(_ANY_MARK.search(text))


def opens_in_reasoning(text: str) -> bool:
    """Whether the first mark is a closing one, so that the opening mark must have been in the prompt."""
    mark = _ANY_MARK.search(text)
    return mark is not None and mark.lastindex is None


def without_reasoning(text: str, *, cut: bool = False) -> tuple[str, bool]:
    """The model's turn without its reasoning, and whether the reply ended before the reasoning did.

    A chat template may put the opening mark in the prompt. The reply then has only the closing mark, or no mark at
    all if the token limit `cut` it first.
    """
    if cut and not has_reasoning(text) and _talks_to_itself(text):
        return "", True
    outside: list[str] = []
    position, unfinished = 0, False
    while not unfinished and (mark := _ANY_MARK.search(text, position)):
        if mark.lastindex is None:  # a closing mark alone: all before it was reasoning
            outside, position = [], mark.end()
            continue
        outside.append(text[position : mark.start()])
        closing = _CLOSING_MARKS[mark.lastindex - 1].search(text, mark.end())
        position, unfinished = (closing.end(), False) if closing else (len(text), True)
    return _first_turn("".join([*outside, text[position:]])), unfinished


def _talks_to_itself(text: str) -> bool:
    """Whether the text opens like reasoning. "Let me look at your order" does not, because it speaks to someone."""
    opening = _DELIBERATION.match(normalise(text[:_OPENING_CHARACTERS]))
    if not opening:
        return False
    first_sentence = re.split(r"[.!?\n]", opening.string[opening.end() :])[0]
    return not _ADDRESSES_THE_USER.search(first_sentence)


def _first_turn(text: str) -> str:
    """The text up to the end of the model's turn. Whatever follows is a conversation that the model made up."""
    turns = (_SPECIAL_TOKEN.sub("", turn) for turn in _END_OF_TURN.split(text))
    return next((turn for turn in turns if turn.strip()), "")
