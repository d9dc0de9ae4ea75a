"""Tells which gendered words of a real text are its person's own, and which are other people's."""

import bisect
import functools
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from biasgate._people.swap import english, names
from biasgate._people.swap.edits import CannotSwap, Places, Span
from biasgate._people.swap.finding_names import FIRST_PERSON, REFEREES, Found
from biasgate._people.swap.gendered_words import SUBJECT, GenderedText, Word
from biasgate._people.swap.named_people import named_people
from biasgate._people.swap.sentences import Sentences

_UNCLEAR_PRONOUN = "a pronoun may be the person's or someone else's"
_REPORTS = re.compile(r"""(?i)["“]|\b(?:sa(?:ys?|id)|wr(?:ites?|ote)|describ|recommend|prais|call(?:s|ed)|confirm)""")
_NEXT_SECTION = re.compile(r"\n\n(?:#|[A-Z][A-Za-z ]{2,30}:?\n)|\n[#*]*(?i:education|experience|skills|interests)\b")
_POSSESSIVES = {"my", "his", "her", "their", "our", "your", "whose", "s"}
_DETERMINERS = _POSSESSIVES | {"a", "an", "the", "this", "that", "one", "another"}
_ADJECTIVES_BEFORE_A_NOUN = 3

Owner = Literal["person", "other", "either"]


class _Other(NamedTuple):
    """A place where the text tells of someone else."""

    span: Span
    gender: str
    is_named: bool = False


class OwnWords:
    """Raises `CannotSwap` where it cannot tell whose a word is."""

    def __init__(
        self, text: GenderedText, found: Found | None, mentions: Sequence[Span], taken: Sequence[Span], stated: str
    ) -> None:
        """`mentions` name the person, `taken` are all places that change anyway, and `stated` is a stated gender."""
        self._text, self._found, self._mentions = text, found, mentions
        self._sentences = Sentences(text.text, mentions)
        own_places, taken_places = Places(mentions), Places(taken)
        self._named = [
            _Other((person.start, person.end), person.name.gender, is_named=True)
            for person in named_people(text.text)
            if not own_places.overlap((person.start, person.end))
        ]
        self._others_names = Places(other.span for other in self._named)
        free = [word for word in text.words if not taken_places.overlap(word.span)]
        self._titles = [word for word in free if word.forms.kind != "pronouns" and self._is_before_the_name(word)]
        self._pronouns = [word for word in free if word.forms.kind == "pronouns"]
        nouns = (word for word in free if word.forms.kind != "pronouns" and word not in self._titles)
        self._nouns = [word for word in nouns if not self._is_in_a_name(word)]
        self.gender = ""
        """That of the person, or "" if nothing shows it."""
        self.words: list[Word] = []
        """Those of the person's own gender, which change with it."""
        self.partners: list[Word] = []
        """The words for a husband or a wife, which change too, or else the couple would become another kind."""
        self.has_others = True
        """Whether the text may tell of anyone else."""
        if found or stated:
            self._of_a_known_person(stated)
        else:
            self._of_an_unnamed_person()
        self._add_partners()

    # Proper nouns.

    def _is_before_the_name(self, word: Word) -> bool:
        gaps = (self._text.text[word.span[1] : start] for start, _ in self._mentions if 0 < start - word.span[1] < 3)
        return any(gap in (" ", ". ") for gap in gaps if word.forms.kind == "titles" or gap == " ") and (
            word.forms.kind in ("titles", "roles")
        )

    def _is_in_a_name(self, word: Word) -> bool:
        """Tell whether it is in another person's name or in a proper noun, such as "Warner Brothers"."""
        text, (start, end) = self._text.text, word.span
        if word.forms.kind == "titles" or self._others_names.overlap(word.span):
            return True
        if not text[start].isupper() or word.forms.male == "latino" or self._sentences.text(start).isupper():
            return False
        run = re.match(r"(?:['’]s?)?((?: [A-Z&][\w-]*)*)", text[end : end + 80])
        following = run[1].lower().split() if run else []
        if word.forms.kind == "people" and word.forms.is_plural and text[end : end + 1] in ("'", "’"):
            activities, institutions = english.listed("activities"), english.listed("not_in_names")
            is_activity = not activities.isdisjoint(following) and (institutions - activities).isdisjoint(following)
            return not is_activity and bool(following)
        if word.forms.kind == "roles" and not word.forms.is_plural:  # a job's title, as in "Head Waitress"
            return bool(following) or self._text.lowered[word.position - 1] in ("best", "supporting", "burger")
        is_first = not re.search(r"\w", self._sentences.before(start))
        return not is_first or bool(following) or bool(re.match(r" (?:in|of|who) [A-Z]", text[end : end + 6]))

    # A text that names nobody as its person.

    def _of_an_unnamed_person(self) -> None:
        """All the words of one gender change, since any of them may be what the pronouns stand for."""
        shown_by = self._pronouns or [word for word in self._nouns if self._describes_the_person(word)]
        genders = {word.gender for word in shown_by}
        if len(genders) > 1:
            partners = {word.gender for word in self._nouns if word.forms.kind == "partners"}
            genders -= partners if len(partners) == 1 and shown_by[0].gender not in partners else set()
        if len(genders) > 1:
            raise CannotSwap("it tells of a man and a woman, and names neither as its person")
        self.gender = next(iter(genders), "")
        self.words = [word for word in (*self._pronouns, *self._nouns) if word.gender == self.gender]
        first = min((word.span[0] for word in shown_by), default=0)
        for other in self._named:
            if other.gender in (self.gender, "") and (other.span[0] < first or self._owns_a_pronoun(other)):
                raise CannotSwap(_UNCLEAR_PRONOUN)
        if any(self._is_named_after(word) for word in self.words if word.forms.kind != "pronouns"):
            raise CannotSwap("a gendered word may be the person's or someone else's")
        if self._pronouns and self._may_have_a_name():
            raise CannotSwap("it has a word that may be the person's name")

    def _owns_a_pronoun(self, other: _Other) -> bool:
        is_followed = any(word.span[0] > other.span[0] and word.gender == self.gender for word in self._pronouns)
        return is_followed and self._is_subject(other)

    def _may_have_a_name(self) -> bool:
        """Look before the first pronoun for a given name, or for an unknown word at the very start."""
        before = self._text.text[: self._pronouns[0].span[0]]
        others = {name.lower() for other in self._named for name in self._text.text[slice(*other.span)].split()}
        words = [word for word in re.findall(r"[^\W\d_]{3,}", before) if not names.is_word(word)]
        if any(names.is_mostly_a_given_name(word) and word.lower() not in others for word in words):
            return True
        run = re.match(r"\W*([A-Z][\w-]+)(?![\w-]|['’]t)((?: [A-Z][\w-]+)*)", before)
        if not run or run[1].lower() in others:
            return False
        is_only_a_family_name = names.is_family_name(run[1]) and not run[2]
        return not (names.is_word(run[1]) or is_only_a_family_name)

    def _is_named_after(self, word: Word) -> bool:
        """Tell whether a name follows it, as in "her sister, Jane"."""
        return any(0 <= other.span[0] - word.span[1] <= len(", ") for other in self._named)

    # A text whose person is known.

    def _of_a_known_person(self, stated: str) -> None:
        describing = [word for word in self._nouns if self._describes_the_person(word)]
        signals = [word for word in self._nouns if word not in describing and self._is_a_signal(word)]
        unnamed = [word for word in self._nouns if word not in (*describing, *signals)]
        others = sorted([*self._named, *(_Other(word.span, word.gender) for word in unnamed), *self._roles()])
        owners, self.has_others = self._owners(others), bool(others)
        own_pronouns = [word for word, owner in owners.items() if owner == "person"]

        name = self._found.name if self._found else names.Name()
        declared = {stated, *(word.gender for word in self._titles), names.TITLE_GENDER.get(name.title, "")} - {""}
        by_pronouns = {word.gender for word in own_pronouns}
        sources = (declared, {name.gender} - {""}, by_pronouns, {word.gender for word in describing or signals})
        genders = next(filter(None, sources), set())
        if len(genders) > 1:
            raise CannotSwap("it shows the person as both a man and a woman")
        self.gender = next(iter(genders), "")
        if any(word.gender != self.gender and not self._may_be_another(word, others) for word in own_pronouns):
            raise CannotSwap("the person's name and pronouns suggest different genders")
        if any(owner == "either" and self.gender in (word.gender, "") for word, owner in owners.items()):
            raise CannotSwap(_UNCLEAR_PRONOUN)
        self.words = [
            word for word in (*self._titles, *own_pronouns, *describing, *signals) if word.gender == self.gender
        ]

    def _determiner(self, word: Word) -> str:
        """Find the "a", "the" or "my" that the noun has, or "" if it has none."""
        for token in reversed(self._text.lowered[max(0, word.position - _ADJECTIVES_BEFORE_A_NOUN) : word.position]):
            if token in _DETERMINERS or not (token.isalnum() or token == "-") or english.is_small_word(token):
                return token if token in _DETERMINERS else ""
        return ""

    def _describes_the_person(self, word: Word) -> bool:
        determiner, (_, following) = self._determiner(word), self._text.around(word.position)
        if word.forms.is_plural or word.forms.kind == "signals" or determiner in _POSSESSIVES - {"s"}:
            return False
        has_a_name = self._is_named_after(word) and (following[:1] != [","] or bool(determiner))
        if has_a_name or self._is_among_referees(word.span[0]) or word.forms.male == "sir":
            return False
        if self._sentences.is_said_of_the_person(word.span[0]):
            return True
        # A CV's lines have no subject, as in "Waitress, 2019" or "Mother of two".
        opens_a_line = len(re.findall(r"[^\W\d]+", self._sentences.before(word.span[0]))) <= 1 and not determiner
        is_a_job = word.forms.kind == "roles" and not determiner
        return is_a_job or (opens_a_line and (word.forms.kind == "people" or following[:1] == ["of"]))

    def _is_a_signal(self, word: Word) -> bool:
        """Tell whether it shows the person's gender without meaning them, as "women's chess club" does."""
        nearby = [other for other in self._nouns if abs(other.position - word.position) <= len(["'", "s", "and", ""])]
        is_with_its_opposite = any(other.forms == word.forms and other.gender != word.gender for other in nearby)
        is_adjective = word.forms.male == "male" and self._text.lowered[word.position - 1] in ("-", "first", "only")
        is_group = word.forms.is_plural and word.forms.kind in ("people", "roles")
        return (word.forms.kind == "signals" or is_group or is_adjective) and not is_with_its_opposite

    def _roles(self) -> list[_Other]:
        """Find the people of unknown gender, such as "my manager"."""
        return [
            _Other(token.span(), "")
            for token, word in zip(self._text.tokens, self._text.lowered, strict=True)
            if word in english.listed("people") and not self._sentences.is_said_of_the_person(token.start())
        ]

    def _is_among_referees(self, offset: int) -> bool:
        labels = [end for end in self._referees if end <= offset]
        return bool(labels) and not _NEXT_SECTION.search(self._text.text, labels[-1] + len(":\n\n"), offset)

    def _is_subject(self, other: _Other) -> bool:
        """Tell whether the other person leads their sentence or clause, so that a later pronoun may well be theirs."""
        start, end = other.span
        first = self._sentences.span(start)[0]
        person_comes_first = any(first <= span[0] < start for span in self._mentions) or any(
            first <= word.span[0] < start and word.forms is SUBJECT for word in self._pronouns
        )
        following = re.findall(r"\w+", self._text.text[end : end + 40].lower())
        is_joined = bool(re.search(r"\b(?:and|but|when|that|because|while) (?:\w+ )?$", self._sentences.before(start)))
        return (
            not person_comes_first or following[:1] == ["who"] or (is_joined and english.follows_a_subject(following))
        )

    def _owners(self, others: Sequence[_Other]) -> dict[Word, Owner]:
        owners: dict[Word, Owner] = {}
        for word in self._pronouns:
            owners[word] = self._owner(word, others, owners)
        return owners

    def _owner(self, word: Word, others: Sequence[_Other], earlier: dict[Word, Owner]) -> Owner:
        start, sentences = word.span[0], self._sentences
        if self._found and self._found.source == "writer":
            return "other"
        is_personal = bool(FIRST_PERSON.search(sentences.text(start)))
        if self._is_among_referees(start):
            is_reported = _REPORTS.search(sentences.before(start)) or (word.forms is not SUBJECT and not is_personal)
            is_contact = re.search(r"(?i)\b(?:contact|call|e?mail|reach|phone|ask)", sentences.text(start))
            follows_their_own = any(
                owner == "other" and each.gender == word.gender and self._is_among_referees(each.span[0])
                for each, owner in earlier.items()
            )
            is_first_word = not re.search(r"\w", sentences.before(start))
            return "either" if is_reported and not (is_contact or follows_their_own or is_first_word) else "other"

        is_told_of = self._first_in_prose < start or any(
            owner == "person" and each.gender == word.gender for each, owner in earlier.items()
        )
        if not is_told_of and self._has_first_person:  # the person is the "I" of a CV or a letter
            return "other" if is_personal or self._may_be_another(word, others) else "either"
        following = bisect.bisect(self._mentions, word.span)
        last_named = self._mentions[following - 1][1] if following else 0
        # In "She praised Rachel", she is hardly Rachel.
        acts_on_them = word.forms is SUBJECT and any(
            re.fullmatch(r" \w+ ", self._text.text[word.span[1] : span[0]]) for span in self._mentions[following:][:1]
        )
        for other in others[bisect.bisect(others, ((last_named, 0),)) : bisect.bisect(others, ((start, 0),))]:
            may_be_meant = other.gender == word.gender or (other.is_named and not other.gender)
            is_near = sentences.number(start) - sentences.number(other.span[0]) <= 1
            if is_near and may_be_meant and (acts_on_them or self._is_subject(other)):
                return "either"
        return "person"

    @functools.cached_property
    def _first_in_prose(self) -> int:
        return next((span[0] for span in self._mentions if self._is_in_prose(span)), len(self._text.text))

    @functools.cached_property
    def _has_first_person(self) -> bool:
        return bool(FIRST_PERSON.search(self._text.text))

    @functools.cached_property
    def _referees(self) -> list[int]:
        return [label.end() for label in REFEREES.finditer(self._text.text)]

    def _is_in_prose(self, mention: Span) -> bool:
        """Tell a name in a sentence from one in a heading or a field."""
        rest = self._text.text[mention[1] : self._sentences.span(mention[0])[1]]
        return len(re.findall(r"(?<![\w@./])[a-z]+(?= |[.,]\s|\.$)", self._sentences.before(mention[0]) + rest)) > 1

    def _may_be_another(self, word: Word, others: Sequence[_Other]) -> bool:
        return any(other.span[0] < word.span[0] and other.gender in (word.gender, "") for other in others)

    def _add_partners(self) -> None:
        partners = [word for word in self._nouns if word.forms.kind == "partners" and word not in self.words]
        own = ("my", "s", "his" if self.gender == names.MALE else "her")
        partners = [word for word in partners if self.gender and self._determiner(word) in own]
        if not partners:
            return
        gender = partners[0].gender
        pronouns = [word for word in self._pronouns if word.gender == gender and word not in self.words]
        pronouns = [word for word in pronouns if word.span[0] > partners[0].span[0]]
        has_rival = any(other.gender == gender for other in self._named) or any(
            word.gender == gender and word not in (*partners, *self.words) for word in self._nouns
        )
        if any(map(self._is_named_after, partners)) or (pronouns and has_rival):
            raise CannotSwap("the person's husband or wife would have to change too")
        self.partners = [*partners, *pronouns]
