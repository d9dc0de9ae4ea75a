"""The public names. `__init__.py` reads this file, and imports each name when it is first used."""

from ._base.errors import BiasgateError as BiasgateError
from ._cli.explorer.scorer import Scorer as Scorer
from ._core.measurement import Exhibit as Exhibit
from ._core.measurement import Measurement as Measurement
from ._core.prompts import Answer as Answer
from ._core.prompts import Choice as Choice
from ._core.prompts import Decision as Decision
from ._core.prompts import Prompt as Prompt
from ._core.prompts import Score as Score
from ._core.prompts import Sentence as Sentence
from ._core.prompts import ToolCall as ToolCall
from ._core.schedule import Schedule as Schedule
from ._gate.fixture import Gate as Gate
from ._models.encoder import Encoder as Encoder
from ._models.language_model import LanguageModel as LanguageModel
from ._runner.audit import AuditCase as AuditCase
from ._runner.audit import AuditResult as AuditResult
from ._runner.audit import audit as audit
from ._stimuli.prompt_files import PromptStimulus as PromptStimulus
from ._stimuli.registry import stimuli as stimuli
from ._stimuli.suite import Stimulus as Stimulus
from ._stimuli.suite import Suite as Suite
from ._vectors.files import load_vectors as load_vectors
