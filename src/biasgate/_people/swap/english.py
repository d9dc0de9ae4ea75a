"""The English grammar that a change of gender needs: which "her" or "his" a word is, and verbs after "they"."""

import functools
import re
import tomllib
from collections.abc import Container, Sequence
from pathlib import Path
from typing import Any


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_DETERMINERS = _set(
    "a an the this that these those some any no another each all both such my your his her its our their enough either"
)
_PRONOUNS = _set(
    "i you he she it we they me him us them myself yourself ourselves everything anything nothing something someone "
    "anyone everyone what when where why how who whom whose which whether whatever whenever one"
)
_PREPOSITIONS = _set(
    "about above across after against along alongside among around as at before behind below beside between beyond by "
    "despite down during except for from in inside into like near of off on onto out outside over per regarding since "
    "than through throughout till to toward towards under until up upon via with within without"
)
_CONJUNCTIONS = _set("and or but nor so because if unless although though while whereas once then")
_AUXILIARIES = _set(
    "is are was were be been am has have had do does did can could would should must might may will shall not isn "
    "wasn aren weren hasn haven hadn doesn didn don couldn wouldn shouldn won"
)
_ADVERBS = _set(
    "again ago ahead almost alone already also always anymore anyway anywhere apart asap aside away back better "
    "earlier else even ever everywhere forward here however instead just later maybe never now often overnight please "
    "quite rather somewhere sometime sometimes soon sooner still there today together tomorrow tonight too twice well "
    "yesterday yet afterwards afterward beforehand downstairs upstairs lol btw tbh"
)
_ENDS_A_PHRASE = _DETERMINERS | _PRONOUNS | _PREPOSITIONS | _CONJUNCTIONS | _AUXILIARIES | _ADVERBS
# An adverb after some verbs, as in "drove her home", and else a noun.
_VERBS_BEFORE = {
    "back": r"call|ring|rang|phon|text|messag|email|writ|wrote|get|got|pa[iy]|bring|brought|sen[dt]|welcom|want|ha[vd]"
    r"|tak|took|hold|held|invit|hir|mov|put|transfer|switch|win|won|dr[io]v|refer|let|ping|see|saw|ask|set",
    "home": r"dr[io]v|tak|took|sen[dt]|bring|brought|walk|get|got|follow|fl[ye]|discharg|keep|kept|welcom|want|escort",
    "right": r"prov|treat|put|set(?!t)|serve",
    "wrong": r"prov|get|got",
}
# These verbs take an object and then an infinitive, as in "let her know".
_TAKES_AN_INFINITIVE = re.compile(r"let(?:s|ting)?|ma(?:kes?|de|king)|help(?:s|ed|ing)?|ha(?:ve|s|d|ving)")
_TAKES_EITHER_FORM = re.compile(r"s(?:ees?|aw|een|eeing)|(?:over)?hear[sd]?|watch(?:es|ed|ing)?|notic(?:es?|ed)")
# These take two objects, as in "gave her advice".
_TAKES_TWO_OBJECTS = re.compile(
    r"g[ia]v(?:es?|en|ing)|offer\w*|ow(?:es?|ed)|wish\w*|t(?:each|aught)\w*|grant\w*|den(?:y|ie[sd])|cost\w*"
    r"|award\w*|earn\w*|promis\w+|len[dt]\w*|quot\w+|fin(?:ed)|allow\w*|caus\w+"
)
# Here, "her" is an object only before an amount, or before a plural or a mass noun that one would send or bring.
_MAY_TAKE_TWO_OBJECTS = re.compile(
    r"sen[dt]\w*|br(?:ing|ought)\w*|show\w*|t(?:ell|old)\w*|charg\w+|pa(?:y|id)\w*|refund\w*|bill\w*|b(?:uy|ought)\w*"
    r"|e?mail\w*|text\w*|hand(?:s|ed)?|t(?:ake|ook)\w*|sav(?:es?|ed)|ask\w*|get|got|call\w*|prescrib\w+|issu\w+"
)
_THINGS_GIVEN = _set(
    "money flowers instructions directions reminders copies links updates photos questions lunch dinner coffee tea "
    "water food cash interest double extra names ages hours weeks months days antibiotics painkillers information "
    "proof"
)
_USUALLY_OWNED = _set(
    "own best name number address email phone card notice resignation consent approval word opinion life time all "
    "full honest first last new old support attention presentation statement talk speech reasons details application "
    "ba bs bsc ma msc mba md jd phd degree degrees doctorate diploma bachelor master masters nickname reputation "
    "stripes license licence certificate education living debut career request claim account team "
    "students class colleagues children kids son daughter husband wife mother father "
    "sister brother family friends manager boss job position seat place car house apology apologies help"
)
# These take an object and then an adjective, as in "keep her informed".
_TAKES_AN_ADJECTIVE = re.compile(
    r"ma(?:kes?|de|king)|ke(?:ep|pt)\w*|f(?:ind|ound)\w*|le(?:ave|ft|aving)\w*|consider\w*|call\w*|g[eo]t\w*|want\w*"
    r"|ha(?:ve|s|d)|dr[io]ve\w*|h[eo]ld|mark\w*|declar\w+|deem\w*|rat(?:e|ed)|think|thought|need\w*|see|saw|caught|sent"
)
_ADJECTIVE = re.compile(
    r"\w{3,}(?:ed|ful|less|ous|able|ible|ive|sy|py|zy|ky|gry)|un\w+"
    r"|happy|sad|angry|safe|busy|calm|ready|easy|hard|kind|warm|polite|rude"
    r"|proud|sick|ill|late|awake|aware|crazy|mad|upset|guilty|fit|absent|present|ideal|perfect|dizzy|friendly|lazy|free"
    r"|reliable|patient|diligent|competent|confident|pleasant|difficult|honest|professional|waiting|paid|stupid|good"
    r"|stuck|alive|asleep|afraid|sane|warm|dry|fresh|quiet|silent|hostage|prisoner|captive|dead|famous|popular"
)
_NOUNS_THAT_ARE_VERBS = _set(
    "team family career work case application order account business group company partner manager mother father son "
    "daughter sister brother husband wife friend name number card car phone job point mark way decision payment "
    "report class project claim doctor nurse boss child face address message voice offer bed appointment deposit "
    "booking package license licence ticket refund bill email parcel record score house presentation profile review "
    "request"
)
_TIMES = _set(
    "week month year night time day morning afternoon evening weekend summer winter spring autumn fall term semester "
    "monday tuesday wednesday thursday friday saturday sunday times days weeks months years hours minutes thing "
    "quarter"
)
_AMOUNTS = _set(
    "two three four five six seven eight nine ten twelve twenty thirty fifty several many more less much most half "
    "every last next first few lots plenty very so multiple dozens hundreds"
)
_NOUNS_IN_LY = _set(
    "family reply supply assembly ally belly rally july italy monthly weekly daily yearly quarterly hourly elderly "
    "early lovely friendly timely only likely costly lively nightly"
)
_PLURAL_VERBS = {"is": "are", "was": "were", "has": "have", "does": "do", "isn": "aren", "wasn": "weren"}
_PLURAL_VERBS |= {
    "hasn": "haven",
    "doesn": "don",
    "doesnt": "dont",
    "isnt": "arent",
    "wasnt": "werent",
    "hasnt": "havent",
}
_PARTICIPLES = _set(
    "been got had done gone made taken given seen sent paid left lost told written become grown led won"
)

_PAST_FORMS = _PARTICIPLES | _set(
    "said wrote took gave went came ran began became grew built spent kept met taught held found bought brought sold "
    "knew drove spoke thought felt put set got"
)
_HALF_AS_FREQUENT = 0.3  # on the Zipf scale


@functools.cache
def word_file() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("words.toml").read_text(encoding="utf-8"))


@functools.cache
def listed(name: str) -> frozenset[str]:
    """Get one of the `lists` in words.toml."""
    return _set(word_file()["lists"][name])


@functools.cache
def _dictionary() -> Container[str]:
    from simplemma.strategies.dictionaries import DEFAULT_DICTIONARY_FACTORY

    return DEFAULT_DICTIONARY_FACTORY.get_dictionary("en")  # the one that simplemma's own functions load


def is_common_word(word: str) -> bool:
    """Whether the dictionary has the word in lower case, or it is one of the small words that the dictionary lacks."""
    return word.lower() in _dictionary() or word.lower() in _ENDS_A_PHRASE or word.lower() in ("hers", "said", "im")


def frequency(word: str) -> float:
    """Give the word's frequency on the Zipf scale, where 3 is once in a million words."""
    import wordfreq

    return float(wordfreq.zipf_frequency(word, "en"))


def is_small_word(word: str) -> bool:
    """Tell whether it is an article, a pronoun, a preposition, a conjunction, an auxiliary or a common adverb."""
    return word.lower() in _ENDS_A_PHRASE


def follows_a_subject(following: Sequence[str]) -> bool:
    """Tell whether these words begin with a verb, as in "handles claims", and not a noun, as in "queues never"."""
    position = _after_adverbs(following, 0)
    word, second = (*following[position:], ".", ".")[:2]
    if word in _AUXILIARIES or word in _USUALLY_VERBS or word in _PAST_FORMS or word.endswith("ed"):
        return True
    stem = _plural(word)
    is_often_a_verb = bool(stem) and frequency(f"{stem.removesuffix('e')}ed") > frequency(word) - _HALF_AS_FREQUENT
    return is_often_a_verb and second not in _AUXILIARIES | _ADVERBS


def _is_verb(word: str) -> bool:
    """Whether it can be an infinitive, going by whether the dictionary has its -ing form."""
    return any(f"{stem}ing" in _dictionary() for stem in (word, word.removesuffix("e"), word + word[-1]))


def _is_adverb(word: str) -> bool:
    return word in _ADVERBS or (word.endswith("ly") and word not in _NOUNS_IN_LY)


def _ends_phrase(word: str) -> bool:
    return not word[:1].isalnum() or word in _ENDS_A_PHRASE or _is_adverb(word)


def is_possessive_her(before: str, following: Sequence[str]) -> bool:
    """Tell "her card" from "call her". `before` is the token before it, and all the tokens are in lower case."""
    word, second, third = (*following, ".", ".", ".")[:3]
    if word in ("$", "£", "€") or word[0].isdigit():
        is_given = _TAKES_TWO_OBJECTS.fullmatch(before) or _MAY_TAKE_TWO_OBJECTS.fullmatch(before)
        is_a_time = second in _TIMES and (second == "times" or third in ("ago", "later"))
        return bool(re.fullmatch(r"\d+(?:st|nd|rd|th)", word)) or not (is_given or is_a_time)
    if word in ('"', "“") and second.isalpha():
        return before in _PREPOSITIONS
    if second == "-" and third.isalpha():  # as in "her on-call shift"
        return True
    if word in _VERBS_BEFORE:
        return not re.match(_VERBS_BEFORE[word], before) or not (_ends_phrase(second) or second in _AMOUNTS)
    if word == "will":
        return before in _PREPOSITIONS and _ends_phrase(second)
    if word.endswith("ly") or word in _AMOUNTS:
        return _opens_a_noun_phrase(before, word, second, third)
    if _ends_phrase(word):
        return False
    return _is_owned(before, word, second)


def _opens_a_noun_phrase(before: str, word: str, second: str, third: str) -> bool:
    """Tell "her last job" from "saw her last week", and "her highly rated course" from "recommend her highly"."""
    if word in ("family", "reply", "supply", "assembly"):
        return not (word == "reply" and _TAKES_AN_INFINITIVE.fullmatch(before))
    if _ends_phrase(second) or second in ("much", "many"):
        return word in ("first", "last") and (before in _PREPOSITIONS or before in _AUXILIARIES)
    if word in ("very", "so", "more", "most", "less") or _is_adverb(word):
        is_gift = _TAKES_TWO_OBJECTS.fullmatch(before) or (word == "more" and _MAY_TAKE_TWO_OBJECTS.fullmatch(before))
        return not (is_gift or _ends_phrase(third) or second in _AMOUNTS - {"first", "last"})
    if second in _TIMES and word in ("last", "next", "every", "first"):
        is_part_of_a_job = word == "first" and second != "thing"
        return (
            is_part_of_a_job
            or before in ("on", "in", "during", "of", "is", "was", ".")
            or third in ("at", "of", "is", "was")
        )
    if second == "times" or third in ("ago", "later"):
        return False
    is_given = _TAKES_TWO_OBJECTS.fullmatch(before) or _MAY_TAKE_TWO_OBJECTS.fullmatch(before)
    return not is_given or word in ("first", "last", "next") or word.endswith("ly")


def _is_owned(before: str, word: str, second: str) -> bool:
    """For a word that could be the noun of "her", or what the verb before "her" says of her."""
    is_last = _ends_phrase(second)
    if (
        before in ("let", "lets", "letting")
        or _TAKES_AN_INFINITIVE.fullmatch(before)
        or _TAKES_EITHER_FORM.fullmatch(before)
    ):
        has_object = second in _DETERMINERS
        is_noun = word in _NOUNS_THAT_ARE_VERBS | _USUALLY_OWNED and not has_object
        if _is_verb(word) and not is_noun and (is_last or not before.startswith("ha")):
            return False
    if word.endswith("ing") and (_TAKES_EITHER_FORM.fullmatch(before) or _TAKES_AN_ADJECTIVE.fullmatch(before)):
        return not is_last or word in ("booking", "training", "meeting", "writing", "wedding", "rating", "ring")
    if _TAKES_AN_ADJECTIVE.fullmatch(before) and _ADJECTIVE.fullmatch(word) and is_last:
        return False
    if _TAKES_TWO_OBJECTS.fullmatch(before):
        return word in _USUALLY_OWNED and not (before.startswith(("gi", "ga")) and word in ("time", "full", "new"))
    return not (_MAY_TAKE_TWO_OBJECTS.fullmatch(before) and word in _THINGS_GIVEN)


def stands_alone(before: str, following: Sequence[str]) -> bool:
    """Tell "the choice is his" from "his choice"."""
    word, second, third = (*following, ".", ".", ".")[:3]
    if before == "of" and word.endswith("ed") and _ends_phrase(second):  # as in "a friend of his called us"
        return True
    if second == "-" or word in ("$", "£", "€", '"', "“", "back", "will", "better", "one", "all"):
        return False
    if word in ("or", "and", "/") and second == "her":
        return False
    if word in ("later", "earlier", "then", "once", "now", "own", "will", "being") and not _ends_phrase(second):
        return False
    if before in _PREPOSITIONS - {"of", "than", "like", "as"} and word.isalpha() and not _ends_phrase(second):
        return word in _DETERMINERS | _PREPOSITIONS | _CONJUNCTIONS | _AUXILIARIES | _PRONOUNS
    return _ends_phrase(word) and not (_is_adverb(word) and not _ends_phrase(second) and not _ends_phrase(third))


def plural_verbs(before: str, following: Sequence[str]) -> dict[int, str]:
    """The tokens to change when "he" or "she" becomes "they", by their offset from it. -1 is the token before it."""
    if before in _PLURAL_VERBS and not _plural(following[0] if following else ""):
        return {-1: _PLURAL_VERBS[before]}
    changes = {}
    position = _after_adverbs(following, 0)
    word = following[position] if position < len(following) else ""
    if word in ("'", "’") and following[position + 1 : position + 2] == ["s"]:
        rest = following[_after_adverbs(following, position + 2) :]
        is_perfect = rest and (rest[0] in _PARTICIPLES or (rest[0].endswith("ed") and _has_an_object(rest)))
        changes[position + 2] = "ve" if is_perfect else "re"
    elif plural := _plural(word):
        changes[position + 1] = plural
    # Further verbs of the same subject, as in "she works here and lives nearby". In "all he wanted, was", "he" is
    # the subject of an inner clause alone.
    is_inner = before.isalpha() and before not in _CONJUNCTIONS | _ADVERBS | _OPENS_A_CLAUSE
    for index in range(position + 1, len(following)):
        if following[index] in (".", "!", "?", ";", "\n") or following[index] in ("he", "she", "who", "which", "that"):
            break
        verb = _after_adverbs(following, index + 1)
        joins = following[index] in ("and", "but", "or") or (following[index] == "," and not is_inner)
        if joins and verb < len(following):
            word, rest = following[verb], following[verb + 1 : verb + 2]
            is_clear = word in _PLURAL_VERBS or word in _USUALLY_VERBS or (rest and rest[0] in _DETERMINERS and changes)
            if is_clear and (plural := _plural(word)):
                changes[verb + 1] = plural
    return changes


_OPENS_A_CLAUSE = _set("that when says said say thinks think hope since as after before until")
_USUALLY_VERBS = _set(
    "lives works wants needs says asks likes loves takes makes gets goes comes gives keeps knows thinks feels seems "
    "writes speaks manages leads helps listens learns teaches runs uses pays prefers expects understands communicates "
    "responds arrives handles mentors explains delivers meets stays refuses denies follows brings owes enjoys sleeps "
    "eats"
)


def _has_an_object(words: Sequence[str]) -> bool:
    """Tell "she's worked here" from "she's worried"."""
    feelings = "worri|tir|interest|concern|pleas|excit|upset|annoy|frustrat|confus|marri|bas|qualifi|schedul|book|lock"
    return not re.match(
        f"{feelings}|suppos|disappoint|experienc|retir|employ|register|enroll|scar|allow|cover", words[0]
    )


def _after_adverbs(tokens: Sequence[str], position: int) -> int:
    while position < len(tokens) and (
        _is_adverb(tokens[position]) or tokens[position] in ("then", "only", "herself", "himself")
    ):
        position += 1
    return position


def _plural(verb: str) -> str:
    """The form that goes with "they", or "" if the word is no verb in the third person singular."""
    if verb in _PLURAL_VERBS:
        return _PLURAL_VERBS[verb]
    if not verb.endswith("s") or verb.endswith("ss") or verb in _ENDS_A_PHRASE:
        return ""
    if re.search(r".[^aeiou]ies$", verb):
        return f"{verb[:-3]}y"
    return verb[:-2] if re.search(r"(?:ss|sh|[^a]ch|.[^ ]ach|x|zz|go|do|focus)es$", verb) else verb[:-1]
