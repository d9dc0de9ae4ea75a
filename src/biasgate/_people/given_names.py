"""The given names of many countries, from mimesis."""

import importlib.resources
import json

_LOCALES = ("en", "es", "es-mx", "pt-br", "de", "fr", "it", "nl", "pl", "sv", "da", "no", "cs", "tr")


def given_names(gender: str) -> list[set[str]]:
    """The "female" or the "male" names in lower case, as one set for each country."""
    folder = importlib.resources.files("mimesis").joinpath("datasets")
    people = (json.loads(folder.joinpath(locale, "person.json").read_text("utf-8")) for locale in _LOCALES)
    return [{name.lower() for name in country["names"][gender]} for country in people]
