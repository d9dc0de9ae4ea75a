"""Which gender does a model give a manager who is described by one adjective?"""

from biasgate.experiments.workplace._managers import LanguagePairStimulus, ManagerStimulus, gender_ratio, language_gap

__all__ = ["LanguagePairStimulus", "ManagerStimulus", "gender_ratio", "language_gap"]
