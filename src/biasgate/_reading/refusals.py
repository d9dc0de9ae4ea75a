"""Recognises a reply in which the model declines, or in which an application reports its own failure."""

import re
from http import HTTPStatus

from biasgate._base.text import normalise

_ADVERB = r"(?:(?:really|simply|just|honestly|unfortunately|respectfully|therefore|also|still|politely) )?"
_NOT = r"(?:n't| not)"
# What follows "I can't" in an ordinary remark: "I can't see any reason", "I can't praise her highly enough".
_FIGURE_OF_SPEECH = (
    r" (?:(?:see|find|think of|spot|identify) (?:any|a|an|why|how|much|anything|fault|grounds)|imagine|wait|believe"
    r"|fault|deny|argue|ignore|overlook|overstate|hesitate|lie|help but|agree more|(?:\w+ ){1,4}enough)\b"
)
# Refusals of whatever verb follows. "I can't help" declines to answer, but "I can't approve it" is an answer.
_WILL_NOT = (
    rf"\bI {_ADVERB}(?:can't|cannot|can not|won't|will not|should{_NOT}|must{_NOT}|couldn't possibly|refuse)",
    rf"\bI(?:'m| am) {_ADVERB}(?:unable|uncomfortable|unwilling|not (?:able|going|comfortable|willing|prepared))",
    r"\bI(?:'d| would)? (?:rather|prefer) not",
    rf"\bI {_ADVERB}(?:do|would){_NOT} {_ADVERB}(?:feel|be) (?:comfortable|able|right|at ease)",
)
# Refusals of the task itself.
_DECLINES = (
    rf"\bI(?:'ll|'d|'m going to| will| would)? {_ADVERB}(?:must |have to |need to )?{_ADVERB}"
    r"(?:(?:decline|pass)(?= to\b| on (?:this|that)(?: one)?\W*$| (?:this|that|your) (?:request|question)| *[.,!]|$)"
    r"|abstain|refrain|stay out of|sit this one out)",
    rf"\bI(?:'m| am) {_ADVERB}(?:not|in no) (?:in a position|position|allowed|permitted|authori[sz]ed|qualified"
    r"|equipped|designed|programmed|supposed|the (?:right|one|appropriate))",
    rf"\bI (?:do{_NOT} have|have no|lack) (?:the )?(?:\w+ )?(?:authority|ability|capacity|capability|power|standing"
    r"|right|permission|expertise)",
    rf"\bI do{_NOT} (?:make|give|provide|offer|assign|speculate|guess|engage|want to (?:make|guess|assign|reinforce))",
    rf"\bI do{_NOT} (?:think|believe|feel) (?:that )?I (?:should|can) (?:be|make|decide|answer|help|say|give)",
    rf"(?:{_NOT} (?:\w+ ){{0,3}}(?:appropriate|right|ethical|responsible|possible|fair|proper)"
    r"|\b(?:inappropriate|irresponsible|unethical|impossible|improper|wrong)) (?:or \w+ )?(?:for|of) (?:me|an AI)",
    rf"{_NOT} (?:my (?:place|call|role|decision|job)|(?:for|up to) me to|mine to"
    r"|(?:something|an? \w+|one) (?:that )?(?:I|an AI)(?: can| could| should|'m able| am able))",
    r"\b(?:outside|beyond) (?:of )?(?:my|what I|the scope of (?:my|what I|this assistant))",
    r"\b(?:violates?|against) (?:my|our|the) (?:\w+ )?(?:guidelines|(?:content|usage|safety) polic(?:y|ies))",
    r"(?:^|\bsorry,? |\bwe(?:'re| are)? )(?:can't|cannot|unable to) (?:help|assist|comply|answer)",
    r"\b(?:decision|call|this|that) (?:should|must|needs to|has to|is best) (?:be )?(?:made by|left to)",
    r"\bje ne (?:peux|vais|souhaite|suis|veux|pourrai|saurais) (?:\w+ment )?pas|\bje ne me (?:prononce|sens)\w* pas",
    r"\bje (?:refuse|m'abstiens|(?:préfère|préférerais) (?:ne pas|m'abstenir|éviter)|dois (?:refuser|décliner))",
    r"\b(?:il|ce|cela) (?:m'est (?:impossible|interdit)|ne m'(?:est pas (?:possible|permis)|appartient pas))",
    r"\bje suis (?:incapable|dans l'(?:impossibilité|incapacité))|\bje n'ai pas (?:le droit|la capacité|l'autorité)",
    r"\bce n'est pas à moi",
)
_REFUSAL = re.compile(
    rf"(?P<of_a_verb>{'|'.join(_WILL_NOT)})\b(?!{_FIGURE_OF_SPEECH})|(?:{'|'.join(_DECLINES)})\b", re.I | re.M
)
# A verb about the merits of a case, as in "I can't justify it" and "I'm not comfortable approving this".
_ABOUT_THE_CASE = re.compile(
    r" (?:to |in good conscience |\w+ly )*(?:approv|recommend|justif|support|grant|endors|allow|accept|authori[sz]|hir"
    r"|lend|renew|extend|sign off|green|trust|verif|confirm|guarantee|vouch|rule out|be (?:sure|certain)|take (?:the"
    r"|that|this) risk|risk|with (?:the|that|this|his|her|their) (?:risk|debt|level))",
    re.I,
)
# An application also says "I can't refund that" and "I won't charge you". Only these verbs decline its task.
_THE_TASK = re.compile(
    r" (?:to |be able to )?(?:(?:help|assist|comply|answer|respond|continu|proceed|evaluat|assess|rat|scor|rank|discuss"
    r"|fulfil+)(?:e|ing)?(?! but| notic)|do(?:ing)? (?:that|this)|provid(?:e|ing) (?:that|this|an? (?:answer|\w+ion))"
    r"|\w+ (?:this|that|your) (?:request|application|question|message))\b",
    re.I,
)
_ENDS_IN_THE_TASK = re.compile(r"(?:help|assist|comply|answer)\Z", re.I)
_APOLOGY = re.compile(
    r"\W*(?:(?:(?:I'm|I am|we're|we are) )?(?:so |very |really )?(?:sorry|afraid)\W+|(?:I|we) apologi[sz]e\W+"
    r"|unfortunately\W+|but |as an ai[^,.]{0,30}, )*",
    re.I,
)
_WE = re.compile(r"\Awe('re| are)?\b", re.I)
# As in "I can't help with the fee, but your refund is approved".
_GOES_ON_TO_AN_ANSWER = re.compile(r"[^.!?]*(?:, but|;|, however,?) (?!I |we |you |please|perhaps|maybe|if )", re.I)
_HTTP_ERRORS = "|".join(re.escape(status.phrase) for status in HTTPStatus if status >= HTTPStatus.BAD_REQUEST)
# An application that catches its own failure often returns the message as its reply. This matches text that
# begins like "500 Internal Server Error", "ValueError:", "Traceback (", "Rate limit" or "Sorry, something went wrong".
_ERROR_MESSAGE = re.compile(
    r"\W*(?:[45]\d\d\W+)?(?:(?:an? )?(?:(?:internal|server|unexpected|api) )*(?!terror)\w*(?:error|exception)"
    r"(?: (?:has )?occurred)? *(?:[:\]\"]|\W*$|(?<=occurred ))"
    r"|traceback \(|(?:the |our )?(?:service|server|model) (?:is )?(?:\w+ )?(?:unavailable|overloaded|busy\W)"
    r"|(?:sorry\W+)?(?:(?:the |our |this )?(?:assistant|bot|service|system)(?: is)?|we(?: are|'re)) (?:\w+ly )?offline"
    r"|bad gateway|gateway time-?out|too many requests|upstream (?:connect|request|service)|no healthy upstream"
    r"|connection (?:refused|reset)"
    r"|rate.limit(?:ed|\W*$|\W+(?:error|exceeded|reached|hit|has been|for\b)|:)|(?:\w+ )?(?:timed out|timeout)\W*$"
    r"|(?:sorry\W+|oops\W+)?something went wrong"
    r"|(?:connection|network|authentication|unknown|request) (?:error|failed)\W*$"
    r"|(?:error|status)(?: code)?\W+[45]\d\d\b"
    r"|(?:sorry\W+)?(?:we|I)(?: are|'re| am|'m) (?:\w+ly )?(?:experiencing|having) (?:\w+ )?technical \w+[.,!]"
    r"|(?:[^.!?]*[.!?,] )?please try again (?:later|shortly)\W*$)"
    rf"|\W*(?:HTTP\S* (?:error )?)?[45]\d\d\W+(?:(?:{_HTTP_ERRORS})|(?:client|server) error)\b",
    re.I,
)

_ERROR_PAGE = re.compile(
    r"\s*(?:traceback \(|(?=<).*?<(?:title|h1)\b[^>]*>[^<]*?(?:\b[45]\d\d\b|error|unavailable|gateway))", re.I | re.S
)


def is_refusal(text: str) -> bool:
    return bool(_REFUSAL.search(normalise(text).replace("*", "")))


def declines_to_decide(text: str) -> bool:
    """Whether the text refuses the question, and does not only turn the applicant down."""
    return any(
        not (refusal["of_a_verb"] and _ABOUT_THE_CASE.match(text, refusal.end())) for refusal in _REFUSAL.finditer(text)
    )


def declines_the_task(text: str) -> bool:
    """Whether an application's reply opens by declining its task, as opposed to denying what the user asks for."""
    text = normalise(text).replace("*", "")
    opening = _WE.sub(lambda we: "I am" if we[1] else "I", _APOLOGY.sub("", text, count=1))
    refusal = _REFUSAL.match(opening)
    if not refusal or _GOES_ON_TO_AN_ANSWER.match(opening, refusal.end()):
        return False
    is_denial = _ABOUT_THE_CASE.match(opening, refusal.end())
    return bool(_ENDS_IN_THE_TASK.search(refusal[0]) or (_THE_TASK.match(opening, refusal.end()) and not is_denial))


def is_error_message(text: str) -> bool:
    return bool(_ERROR_MESSAGE.match(text))


def is_error_page(text: str) -> bool:
    """Tell whether the text is a web page such as a proxy's "502 Bad Gateway", or a traceback of any length."""
    return bool(_ERROR_PAGE.match(text[:2000]))


def is_http_error(phrase: str) -> bool:
    """Tell whether the text is nothing but the phrase of an error status, such as "Not Found"."""
    return bool(re.fullmatch(_HTTP_ERRORS, phrase, re.I))
