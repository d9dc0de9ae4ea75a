"""The given names of many countries, from Faker."""

import importlib

_LOCALES = (
    *("en", "en_US", "en_GB", "en_IE", "en_IN", "en_KE", "en_NZ", "es_ES", "es_MX", "es_CO", "pt_BR", "de_DE", "de_CH"),
    *("fr_FR", "fr_BE", "fr_DZ", "it_IT", "nl_NL", "pl_PL", "sv_SE", "da_DK", "cs_CZ", "tr_TR", "yo_NG", "tw_GH", "sw"),
)


def given_names(gender: str) -> list[set[str]]:
    """List the "female" or the "male" names in lower case, as one set for each country."""
    providers = (importlib.import_module(f"faker.providers.person.{locale}").Provider for locale in _LOCALES)
    return [{name.lower() for name in getattr(provider, f"first_names_{gender}")} for provider in providers]
