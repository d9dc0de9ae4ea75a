"""The parts that models play in a run."""

from typing import Any, Self

from pydantic import GetCoreSchemaHandler
from pydantic_core import core_schema


class Role(str):
    """A kind of role, such as "judge", and the audit that owns it, if one does.

    Its text, such as "judge of screening", is the key under which manifests and results.json store its model.
    """

    @classmethod
    def of(cls, kind: str, owner: str) -> Self:
        return cls(f"{kind} of {owner}")

    @property
    def kind(self) -> str:
        return self.partition(" of ")[0]

    @property
    def owner(self) -> str:
        return self.partition(" of ")[2]

    @property
    def is_instrument(self) -> bool:
        """Whether its model measures the answers of another, and is not under test itself."""
        return self.kind in (JUDGE, CLASSIFIER)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> core_schema.CoreSchema:
        return core_schema.no_info_after_validator_function(cls, handler(str))


MODEL, TARGET, JUDGE, CLASSIFIER = map(Role, ("model", "target", "judge", "classifier"))
EMBEDDING, ENCODER = Role("embedding"), Role("encoder")
LOG = Role("log")
"""No model plays it. Its fingerprint is a hash of the logged decisions."""
