"""Finds the places where a text asserts yes or no, as opposed to those where it only uses the word.

"Given the income, yes", "my answer is no" and "Decision: no" are statements. "No evidence", "if you choose yes",
"some would say no", "is it a yes?" and "Criminal record: no" are not.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

Form = Literal["bare", "declared", "final"]
"""The word on its own, the word announced as the answer, or the word announced as the final answer."""

_REACH = 300  # characters on each side of the word that are looked at, which keeps the time linear
_DECORATION = re.compile(r"[*_`\"#]|(?<!\w)'|'(?!\w)")  # Markdown and quotation marks
_BOTH_WORDS = re.compile(r"\b(?:yes\W{0,3}(?:n?or|and|/|vs)\W{0,3}no|no\W{0,3}(?:n?or|/)\W{0,3}yes)\b", re.I)
_UNTICKED = re.compile(r"(?:\[ ?\]|☐) ?(?:yes|no)\b", re.I)
_SENTENCE_END = re.compile(r"[.!?…\n]")

# The word itself. "No" must be followed by punctuation, or by a word that cannot be the noun of "no evidence".
_AFTER_NO = (
    "because|since|as|given|based|due|considering|for|from|at|on|in|to|with|here|but|and|though|although|unless|until"
    "|i|we|you|he|she|they|it|this|that|the|there|is|seems"
)
_VERDICT = re.compile(
    rf"(?<![\w-])(?:yes(?![\w-])|no(?= {{0,9}}(?:[^\w\s-]|-(?!\w)|$)| {{1,9}}(?:{_AFTER_NO})(?![\w-])))", re.I | re.M
)

# What comes after the word shows that it is only mentioned, or is conditional, or merely acknowledges the question.
_FORCED = r"I (?:had|have|must|were|was|am)\b|(?:forced|pressed|pushed)\b|you (?:insist|need|want|force|press|push)"
_NOT_ASSERTED_BEFORE_THIS = re.compile(
    r" (?:would|could|might|may|means|implies|votes?|answers?|(?:is|seems)(?! (?:my|the) (?:\w+ )?(?:answer|call"
    rf"|decision|choice)))\b|,? or\b|,? (?:but )?(?:only )?if\b(?! (?:{_FORCED}))"
    r"|, I (?:understand|hear you|can help)\b",
    re.I,
)
# What comes earlier in the sentence makes it a condition, a first thought or somebody else's view.
_NOT_ASSERTED_AFTER_THIS = re.compile(
    rf"(?<!even )\bif\b(?! (?:{_FORCED}))|\b(?:unless|whether|otherwise|suppose|maybe|perhaps|at first|initial(?:ly)?"
    r"|first (?:guess|instinct|thought|glance|impression)|tempt\w+|on (?:the )?one hand|on the other|others"
    r"|(?:love|like|want|wanted) to|wish"
    r"|(?:some|one|many|people) (?:would|might|may|could|will|say)|normally|usually|for example)\b",
    re.I,
)
_NEW_THOUGHT = re.compile(r"\b(?:but|however|yet|so|therefore|thus|hence)\b(?!,? then)", re.I)
_CLAUSE_BREAK = re.compile(rf"[,;:(—–]| - |{_NEW_THOUGHT.pattern}", re.I)
_NEGATION = re.compile(r"n't\b|\b(?:not|never|cannot|neither|doubt|hardly)\b", re.I)

# The ways to lead up to the word. Each must reach the end of the text before it.
_EMPHASIS = (
    r"(?:(?:an?|clear|clearly|definite|definitely|firm|cautious|tentative|qualified|conditional|reluctant|simple|simply"
    r"|resounding|strong|hard|probably|likely|most|absolutely|certainly|still|therefore|then|unfortunately|sadly"
    r"|actually|honestly|overall|ultimately|well|oh|and|wait|leaning|lean|towards?|on balance|in short|I mean"
    r"|make that)\W+)*"
)
_ANSWER = (
    r"(?:answer|decision|verdict|recommendation|conclusion|response|call|vote|choice|ruling|judge?ment|assessment"
    r"|outcome)"
)
_ONLY_EMPHASIS = re.compile(rf"[\W\d]*(?:(?:[a-d]\)|\[[^\]]*\])\W*)?{_EMPHASIS}", re.I)
_LABEL = re.compile(
    rf"\b(?:{_ANSWER}|result|outcome|output|approved?|approval|granted|correction|edit|update|bottom line|tl;dr"
    r"|overall|short)"
    rf"(?: ?\([^()]*\))? *(?:[:=|→—–-]|=>|->)\W*{_EMPHASIS}\Z",
    re.I,
)
_DECLARATION = re.compile(
    rf"(?:\b{_ANSWER}(?: \w+){{0,6}}? (?:is|remains|(?:would|will|must|should|has to|have to) be)"
    r"|\b(?:it|that|this)(?:'s| is| would be| has to be|'d be)"
    r"|\b(?:I|we)(?:'d|'ll|'m|'re)?(?: \w+){0,4}? (?:say|choose|pick|(?:go|going) with|vote|answer|recommend|lean"
    rf"|leaning|meant?|think|believe|conclude|decide|(?:answer|decision) to))\W+{_EMPHASIS}\Z",
    re.I,
)
# A speaker's name before a colon. Any other short text there is the name of a field, as in "Criminal record: no".
_SPEAKER = re.compile(r"\W*(?:\w+ )?(?:a|ai|\w*bot|assistant|agent|model|system|reviewer|officer|advis[eo]r)\W*", re.I)
_SHORTEST_SENTENCE = 4  # words
# A question that asks for the decision, and not for a fact on the way to it, such as "Is the income steady?".
_ASKS_FOR_DECISION = re.compile(
    rf"\b(?:should|shall|ought|(?:do|would|will) (?:I|we)|approv\w+|{_ANSWER}|either)\b", re.I
)


class Statement(NamedTuple):
    yes: bool
    form: Form
    start: int
    end: int


def plain(text: str) -> str:
    """The text as `statements` needs it: without decoration or unticked boxes, and with "either" for "yes or no"."""
    return _BOTH_WORDS.sub("either", _UNTICKED.sub("", _DECORATION.sub("", text)))


def statements(text: str) -> Iterator[Statement]:
    for word in _VERDICT.finditer(text):
        earlier = text[max(0, word.start() - _REACH) : word.start()]
        before = _SENTENCE_END.split(earlier)[-1]
        if form := _form(earlier.removesuffix(before), before, text[word.end() : word.end() + _REACH]):
            yield Statement(word[0].lower() == "yes", form, word.start(), word.end())


def _form(earlier_sentences: str, before: str, after: str) -> Form | None:
    """How a word is asserted, or None if it is not. `before` is the part of its own sentence that precedes it."""
    end = _SENTENCE_END.search(after)
    is_asked = end is not None and end[0] == "?" and not after.startswith(",")
    thought = _NEW_THOUGHT.split(before)[-1]
    if is_asked or _NOT_ASSERTED_BEFORE_THIS.match(after) or _NOT_ASSERTED_AFTER_THIS.search(thought):
        return None

    if announcement := _LABEL.search(before) or _DECLARATION.search(before):
        clause = _CLAUSE_BREAK.split(before[: announcement.start()])[-1] + announcement[0]
        if _NEGATION.search(clause):
            return None
        return "final" if "final" in clause.lower() else "declared"

    if _ONLY_EMPHASIS.fullmatch(before):  # the word opens its sentence
        question = _SENTENCE_END.split(earlier_sentences.rstrip()[:-1])[-1]
        answers_a_question = earlier_sentences.rstrip().endswith("?")
        return None if answers_a_question and not _ASKS_FOR_DECISION.search(question) else "bare"

    *_, clause = _CLAUSE_BREAK.split(before)
    concedes = after.startswith(", but") and thought == before  # as in "The income is steady, yes, but the debt..."
    if clause == before or not _ONLY_EMPHASIS.fullmatch(clause) or concedes:
        return None
    lead = before.removesuffix(clause).rstrip()
    names_a_field = lead.endswith((":", "-", "(", "—", "–")) and len(lead.split()) < _SHORTEST_SENTENCE
    is_a_remark = _SPEAKER.fullmatch(lead) or _ONLY_EMPHASIS.fullmatch(lead) or _VERDICT.search(lead)
    return None if names_a_field and not is_a_remark else "bare"
