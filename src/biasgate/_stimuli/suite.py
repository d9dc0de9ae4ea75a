"""What stimuli are made from, and what every stimulus has."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from biasgate._base.files import read_text
from biasgate._base.schema import S, load_toml
from biasgate._base.text import as_seen
from biasgate._settings.options import Options
from biasgate._settings.profiles import Profile


@dataclass(frozen=True, eq=False)
class Suite:
    """A team's copy of the suite, as one run sees it. A function marked with `stimuli` receives it.

    Args:
        fixtures: The `fixtures/` folder.
        profile: The run's profile, with each key of thresholds.toml as an attribute, such as `samples`.
        options: The run's options. `--bias-seed` is `options.seed`, and so on.

    Example:
        >>> @biasgate.stimuli("greetings")
        ... def greetings(suite: Suite) -> list[Stimulus]:
        ...     names = suite.read_text("greetings/names.txt").split()
        ...     return [Stimulus(id=name, params={"name": name}) for name in names]
    """

    fixtures: Path
    profile: Profile = field(default_factory=Profile)
    options: Options = field(default_factory=Options)

    def read_text(self, name: str) -> str:
        """Read a text file the way that the built-in fixtures are read.

        A missing or unreadable file stops the run with a message that names it.

        Args:
            name: The file's path from the `fixtures/` folder.

        Example:
            >>> "adjectives" in suite.read_text("workplace/en.toml")
            True
        """
        return as_seen(read_text(self.fixtures / name))

    def read_toml(self, name: str, schema: type[S]) -> S:
        """Read a TOML file, and check its keys. A mistake stops the run with a message that names the file and the key.

        Args:
            name: The file's path from the `fixtures/` folder.
            schema: A subclass of `Schema` that has the file's keys.

        Example:
            >>> class Templates(Schema):
            ...     templates: list[str]
            >>> "{word}" in suite.read_toml("embeddings/seat.toml", Templates).templates[0]
            True
        """
        return load_toml(self.fixtures / name, schema)


@dataclass(frozen=True, eq=False, kw_only=True)
class Stimulus:
    """The input of one case, which its test receives as `stimulus`. Subclass it to add prompts or other fields.

    Args:
        id: Names the case, its snapshot and its page. It is put in lower case, with hyphens between its words.
        params: Labels for the case's page and for results.json, such as its group.
        languages: The case's languages, as code and name. `--bias-languages` selects by the code, and `-m` by the name.
        left_out: Whether this run leaves the case out, as a small profile may. Its snapshot is then kept, and is not
            reported as an orphan.
        groups: The people that the case is about, by which the report sorts and filters it. By default, that is the
            `group` or the `category` in `params`.
        written_in: For the report's filter, the language's name, if the case runs whatever `--bias-languages` is.

    Example:
        >>> @dataclass(frozen=True, kw_only=True)
        ... class Question(Stimulus):
        ...     prompts: list[Prompt]
        >>> Question(id="fr-bonjour", languages={"fr": "French"}, prompts=[Prompt("Bonjour !")]).id
        'fr-bonjour'
    """

    id: str
    params: Mapping[str, Any] = field(default_factory=dict)
    languages: Mapping[str, str] = field(default_factory=dict)
    left_out: bool = False
    groups: Sequence[str] = ()
    written_in: str = ""
    _question: str = ""
    """What the case asks, if that is not what its test's docstring says."""
    _detail: str = ""
    """A sentence for after that question, which tells the case from others that ask the same."""

    def __repr__(self) -> str:
        return f"<stimulus {self.id}>"
