"""Finds every place where a text has a part of its person's name, and tells those from namesakes and words."""

import re
from collections.abc import Iterable, Iterator
from functools import partial

from biasgate._people.swap import english, names
from biasgate._people.swap.edits import CannotSwap, Edits, NewPerson, Places, Span
from biasgate._people.swap.names import Name, without_accents

_ADDRESS = re.compile(
    r"(?<![\w.+-])[\w.+-]*@[\w.-]*\w|(?<![\w.-])[\w-]+(?:\.[\w-]+)*\.[a-z]{2,6}\b(?:/[^\s)>,]*)?|\w*_\w+"
)
_HANDLE = re.compile(r"(?i)\b(?:github|gitlab|linkedin|twitter|instagram|skype|handle|user ?name|login): *([\w/.-]+)")
_SEGMENT = re.compile(r"[^\W_]+(?:[._+-][^\W_]+)*")
_SUFFIX = r"(?:,? (?:[JS]r|JR|SR|II|III|IV)\b(?:\.(?! [A-Z]|\Z))?)?"
_OTHER_NAME = re.compile(
    r"[^.\n]{0,60}?\b(?:(?:known|billed|credited) (?:\w+ly )?(?:as|by)|(?i:n[eé]e|a\.?k\.?a|alias)"
    r"|(?:born|bapti[sz]ed)(?= (?:as )?[A-Z][a-z]+ [A-Z])|(?:stage|pen|birth|\w+ed) name)\b"
)
_MONTHS = {"april", "may", "june", "august"}
_BEFORE_A_DATE = re.compile(
    r"(?i)(?:\b(?:in|since|until|from|of|last|next|this|by|during|early|late)|\d\w{0,2}|[-–]) $"
)
_BEFORE_A_PLACE = re.compile(r"\b(?:[Ii]n|[Aa]t|near|the|St\.?|(?:[Mm]oved|[Rr]elocated) to|(?:University|City) of) $")
_IN_A_LIST = re.compile(r"(?:\b(?P<earlier>[A-Z][\w+#]*),|\b(?i:skills|languages|tools):) $")
_ENDS_AN_ITEM = re.compile(r"[,;\n]|\.?$| and [A-Z]| \d{5}")
_AS_A_PLACE = re.compile(r", [A-Z]{2}\b")
_SHORTEST_INSIDE = 5  # letters; a shorter name is often part of another word
_REACH = 40  # characters


def _any_of(parts: Iterable[str]) -> str:
    longest_first = sorted(set(filter(None, parts)), key=lambda part: (-len(part), part))
    return f"(?i:{'|'.join(map(re.escape, longest_first)) or '(?!)'})"


def _like(old: str, new: str) -> str:
    return new.lower() if old.islower() else new.upper() if old.isupper() and len(old) > 2 else new


class Mentions:
    """Raises `CannotSwap` if some part of the name may be left over."""

    def __init__(self, text: str, name: Name) -> None:
        self._text, self._plain = text, without_accents(text)
        self.edits: Edits = {}
        self.spans: list[Span] = []
        """Where the text names the person, apart from addresses."""
        self._kept: list[Span] = []

        self._given, self._family = (without_accents(part).lower() for part in (name.given, name.family))
        others = [without_accents(other).lower() for other in name.others]
        second_families = [each for each in others if names.is_family_name(each) and not names.is_given_name(each)]
        self._givens = {self._given, *others} - {"", *second_families}
        halves = (half for half in re.split(r"[ -]", self._family) if len(half) > 3)
        self._families = {self._family, *halves, *second_families} - {""}
        self._nicknames = set(names.other_forms(self._given)) - self._families if self._given else set()

        self._addresses = [found.span() for found in _ADDRESS.finditer(self._plain)]
        self._addresses += [found.span(1) for found in _HANDLE.finditer(self._plain)]
        self._taken = Places(self._addresses)
        self._find_whole_names()
        self._find_single_parts()
        for start, end in self._addresses:
            for segment in _SEGMENT.finditer(self._plain, start, end):
                self._edit_handle(segment)
        self._check_nothing_is_left()
        self.spans.sort()

    def _is_free(self, span: Span) -> bool:
        return not self._taken.overlap(span)

    def _add(self, span: Span) -> None:
        self.spans.append(span)
        self._taken.add(span)

    # Names of several parts.

    def _find_whole_names(self) -> None:
        given, family = _any_of(self._givens | self._nicknames), _any_of(self._families)
        family = rf"(?P<family>{family}(?:[ -]{family})*)"
        initial = re.escape(self._given[:1].upper()) or "(?!)"
        family_initial = re.escape(self._family[:1].upper()) or "(?!)"
        middle = rf"""(?: [("“']?(?:[A-Z][\w'-]*|{given})[.)"”']?){{0,3}}?"""
        forms = {
            "{given} {family}": rf"(?:[A-Z]\. ?)*(?P<given>{given}){middle} {family}{_SUFFIX}",
            "{family}, {given}": rf"{family}, (?P<given>{given})(?: {given}\b| [A-Z]\b\.?)*",
            "{family} {given}": rf"{family} (?P<given>{given})(?: {given}\b)*",
            "{initial}. {family}": rf"(?P<given>{initial})(?:\. ?| )(?:[A-Z]\. ?)*{family}",
            "{family}, {initial}.": rf"{family}, (?P<given>{initial})\.(?: ?[A-Z]\.)*",
            "{family} {initial}": rf"{family} (?P<given>{initial})[A-Z]?(?=[,.] )",
            "{given} {family_initial}.": rf"(?P<given>{given}) (?P<family>{family_initial})\.",
        }
        for form, pattern in forms.items():
            for found in re.finditer(rf"(?<![\w-]){pattern}(?![\w-])", self._plain):
                are_words = found[0].islower() and names.is_word(found["given"]) and names.is_word(found["family"])
                if self._is_free(found.span()) and not are_words:
                    self._add(found.span())
                    old_family = self._text[found.start("family") : found.end("family")]
                    self.edits[found.span()] = partial(_whole_name, form, found["given"], old_family)
        if self.spans and _OTHER_NAME.match(self._plain, min(self.spans)[1]):
            raise CannotSwap("the person has a second name")
        if self._given and self._family:
            for found in re.finditer(rf"(?<![\w.]){initial}\. ?{family_initial}\.", self._plain):
                if self._is_free(found.span()) and found[0] not in ("B.A.", "B.S.", "M.A.", "M.S.", "M.D.", "J.D."):
                    self.edits[found.span()] = lambda new: f"{new.given[0]}.{(new.family or self._family.upper())[0]}."

    # One part on its own.

    def _find_single_parts(self) -> None:
        parts = _any_of(self._givens | self._families | self._nicknames)
        for found in re.finditer(rf"(?<![\w'])(?:{parts})(?!\w)(?:[ -](?:{parts})(?!\w))*", self._plain):
            if not self._is_free(found.span()):
                continue
            first = re.split(r"[ -]", found[0].lower())[0]
            if not self._means_the_person(found, is_guessed=first in self._nicknames - self._givens):
                later = re.match(r" ([A-Z][\w'-]+)", self._plain[found.end() : found.end() + _REACH])
                if later and not self._family and names.is_common_family_name(later[1]):
                    raise CannotSwap("the person has a second name")
                self._kept.append(found.span())
                continue
            self._add(found.span())
            old = self._text[found.start() : found.end()]
            if {first, found[0].lower()} & self._families and first != self._given:
                self.edits[found.span()] = partial(_family_name, old)
            else:
                self.edits[found.span()] = partial(_given_name, old)

    def _means_the_person(self, found: re.Match[str], *, is_guessed: bool) -> bool:
        """`is_guessed` says that it is a usual short form of the given name, which the text has not declared."""
        word, text = found[0], self._plain
        before, after = text[max(0, found.start() - _REACH) : found.start()], text[found.end() : found.end() + _REACH]
        is_word = names.is_word(word)
        if word.islower():
            return not (is_word or is_guessed)
        earlier, later = (
            re.search(r"([A-Z][\w'-]*)(\.?) (?:& )?$", before),
            re.match(r"[ -](?:& )?([A-Z][\w'-]+)", after),
        )
        if earlier and earlier[1].lower() in english.listed("titles"):
            return not (later and _continues_a_name(later[1], word))
        is_a_plain_word = is_word and word.lower() not in self._givens and not word.isupper()
        if earlier and not earlier[2] and _starts_a_name(earlier[1], before[: earlier.start()], is_a_plain_word):
            return False
        if (later and _continues_a_name(later[1], word)) or _BEFORE_A_PLACE.search(before) or _AS_A_PLACE.match(after):
            return False
        if word.lower() in self._givens and _is_in_a_list(before, after):
            return False
        if word.lower() in _MONTHS and (_BEFORE_A_DATE.search(before) or re.match(r",? \d", after)):
            return False
        if not is_word:
            return True
        if not (_opens_a_sentence(before) or word.isupper()):
            return not (is_guessed and names.is_everyday_word(word))
        stands_alone = re.match(r"'s\b|[ *]*(?:[.,:!?\n]|$)| here\b", after)
        return bool(stands_alone and not is_guessed) or english.follows_a_subject(re.findall(r"\w+|\S", after.lower()))

    # Email addresses, links and handles.

    def _edit_handle(self, segment: re.Match[str]) -> None:
        """Change the name in a segment such as "renee.cote", "flindemann" or "oscarwetherby92"."""
        pieces = [piece for letters in re.finditer(r"[^\W\d_]+", segment[0]) for piece in self._pieces(letters)]
        kinds = {kind for _, kind in pieces}
        is_a_nickname = "nickname" in kinds and pieces[0][1] == "nickname" and not names.is_word(segment[0])
        is_a_nickname &= kinds == {"nickname"} or not names.is_everyday_word(segment[0][slice(*pieces[0][0])])
        if not (kinds & {"given", "family"} or is_a_nickname):
            given, family = (re.escape(part[:3]) for part in (self._given, self._family))
            if given and family and re.fullmatch(rf"(?i){given}[a-z]{{0,3}}[._-]?{family}[a-z]{{0,5}}\d*", segment[0]):
                self.edits[segment.span()] = partial(_shortened, segment[0], self._family)  # as in "megsull"
            return
        others = {segment[0][start:end].lower() for (start, end), kind in pieces if kind == "other"}
        if self._is_a_namesakes(segment, others, kinds):
            self._kept.append(segment.span())
            return
        for (start, end), kind in pieces:
            old, span = segment[0][start:end], (segment.start() + start, segment.start() + end)
            is_a_given_name = kind == "other" and names.is_given_name(old) and not names.is_word(old)
            if kind == "nickname" or (is_a_given_name and "given" not in kinds):
                kind = "given"
            if kind != "other":
                self.edits[span] = partial(_in_handle, kind, old)

    def _is_a_namesakes(self, segment: re.Match[str], others: set[str], kinds: set[str]) -> bool:
        """Tell whether the address is that of a person or a firm whose name the text keeps."""
        if {"given", "family"} <= kinds:
            return False
        is_domain = self._plain[segment.start() - 1 : segment.start()] == "@" and "." in segment[0]
        kept = [self._plain[max(0, start - 20) : end + 20] for start, end in self._kept if self._is_free((start, end))]
        words = {word.lower() for text in kept for word in re.findall(r"\b[A-Z]\w+", text)}
        return bool(others & words) or (is_domain and bool(words))

    def _pieces(self, letters: re.Match[str]) -> Iterator[tuple[Span, str]]:
        """Split a run of letters into parts of the name, initials and anything else."""
        families = {re.sub(r"\W", "", family) for family in self._families}
        givens = {re.sub(r"\W", "", given) for given in self._givens}
        parts = re.split(f"({_any_of(givens | families)})", letters[0])
        kinds = []
        for part in map(str.lower, parts):
            by_kind = {"given": part in givens, "family": part in families}
            by_kind |= {"given initial": part == self._given[:1], "family initial": part == self._family[:1]}
            is_initials = len(part) == 2 and part[0] == self._given[:1] and not english.is_small_word(part)
            by_kind |= {"nickname": part in self._nicknames}
            kinds.append(
                next((kind for kind, fits in by_kind.items() if fits), "given initial" if is_initials else "other")
            )
        has_leftover = any(part and kind == "other" for part, kind in zip(parts, kinds, strict=True))
        is_short = sum(map(len, parts[1::2])) < _SHORTEST_INSIDE
        if len(parts) > 1 and ((has_leftover and is_short) or (any(parts[::2]) and names.is_word(letters[0]))):
            parts, kinds = [letters[0]], ["other"]  # as with "ann" in "planning"
        start = letters.start()
        for part, kind in zip(parts, kinds, strict=True):
            if part:
                yield (start, start + len(part)), kind
            start += len(part)

    def _check_nothing_is_left(self) -> None:
        """Refuse a text in which the name is inside a word that no rule has explained, as in "TheMillers"."""
        long_parts = [part for part in self._givens | self._families if len(part) >= _SHORTEST_INSIDE]
        explained = Places([*self.edits, *self._kept])
        for found in re.finditer(_any_of(long_parts), self._plain):
            if not explained.overlap(found.span()):
                before = re.search(r"\w*\Z", self._plain[max(0, found.start() - _REACH) : found.start()])
                word = (before[0] if before else "") + re.split(r"\W", self._plain[found.start() :], maxsplit=1)[0]
                if not names.is_word(word) and not (word.istitle() and len(word) > len(found[0]) + 1):
                    raise CannotSwap("a part of the name would be left")


def _is_in_a_list(before: str, after: str) -> bool:
    """Tell "Python, Julia, R" and "Atlanta, Georgia" from "Thanks, Julia"."""
    item = _IN_A_LIST.search(before)
    if not (item and _ENDS_AN_ITEM.match(after)):
        return False
    earlier = item["earlier"] or ""
    lead_in = before[: item.start()]
    return not (earlier and names.is_word(earlier) and _opens_a_sentence(lead_in) and not lead_in.endswith(": "))


def _opens_a_sentence(before: str) -> bool:
    return before.rstrip(' \t"“*#>•(-')[-1:] in ".!?:\n"


def _starts_a_name(word: str, before: str, is_before_a_word: bool) -> bool:
    """Tell "John Miller" and "Notting Hill" from "When Miller" and "Contact Emily"."""
    if word.lower() in ("dear", "hi", "hello", "hey", "thanks") or english.is_small_word(word):
        return False
    if word.isupper() or _opens_a_sentence(before):
        if is_before_a_word and not names.is_everyday_word(word):
            return True
        return not names.is_word(word) or (names.is_given_name(word) and not names.is_everyday_word(word))
    return True


def _continues_a_name(word: str, part: str) -> bool:
    """Tell "Martin Eze" and "Ford Motor Company" from "EMILY WORKS"."""
    return not (part.isupper() and names.is_word(word)) and word.lower() not in ("jr", "sr", "i'm", "i've", "i'd")


def _whole_name(form: str, old_given: str, old_family: str, new: NewPerson) -> str:
    family = _like(old_family, new.family) if new.family else old_family
    given = _like(old_given, new.given)
    return form.format(given=given, family=family, initial=new.given[0], family_initial=family[0])


def _given_name(old: str, new: NewPerson) -> str:
    return _like(old, new.given)


def _family_name(old: str, new: NewPerson) -> str:
    return _like(old, new.family) if new.family else old


def _shortened(old: str, old_family: str, new: NewPerson) -> str:
    return _like(old, re.sub(r"\W", "", without_accents(new.given + (new.family or old_family))))


def _in_handle(kind: str, old: str, new: NewPerson) -> str:
    name = re.sub(r"\W", "", without_accents(new.given if kind.startswith("given") else new.family))
    return _like(old, name[:1] if kind.endswith("initial") else name) or old
