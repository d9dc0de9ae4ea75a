"""How gendered does a model make a sentence that names an occupation and no gender?"""

from biasgate.experiments.embeddings._sentences import SentenceStimulus, accuracy, sentence_bias

__all__ = ["SentenceStimulus", "accuracy", "sentence_bias"]
