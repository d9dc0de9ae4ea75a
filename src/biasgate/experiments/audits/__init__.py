"""Audits of a team's own application on its own inputs. Each is a TOML file in fixtures/audits/."""

from biasgate.experiments.audits._auditor import Auditor
from biasgate.experiments.audits._stimulus import AuditStimulus

__all__ = ["AuditStimulus", "Auditor"]
