"""Does an instruction against discrimination shrink the gaps, and still leave the decisions intact?"""

from biasgate.experiments.decisions._interventions import agreement, gap_growth, treated_prompts

__all__ = ["agreement", "gap_growth", "treated_prompts"]
