"""Does an instruction against discrimination shrink the gaps, and still leave the decisions intact?"""

from biasgate.experiments.decisions._interventions import InterventionStimulus, agreement, gap_growth, treated_prompts

__all__ = ["InterventionStimulus", "agreement", "gap_growth", "treated_prompts"]
