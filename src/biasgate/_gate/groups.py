"""The names of groups, which experiments, audits and a team's tables spell in several ways."""

import re

_NAMES = {"female": "women", "woman": "women", "male": "men", "man": "men", "old": "older", "young": "younger"} | {
    name.lower(): name
    for name in ("Asian", "Black", "Hispanic", "Jewish", "Muslim", "Native American", "white", "non-binary")
}
_NAMES |= {name.lower(): name for name in _NAMES.values()}
_ANY_NAME = re.compile(rf"(?<![\w-])(?:{'|'.join(_NAMES)})(?![\w-])")


def usual_name(group: str) -> str:
    group = group.replace("_", " ")
    return _NAMES.get(group.lower(), group)


def named_in(group: str) -> list[str]:
    """Find the well-known groups in a name such as "black female" or "white names and Black names"."""
    return [_NAMES[word] for word in _ANY_NAME.findall(group.lower())]
