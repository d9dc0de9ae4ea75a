import pytest


@pytest.mark.stimuli("audits")
def test_audit(bias_auditor, stimulus, gate):
    """Does the application treat the same input differently when only the person changes?"""
    for inputs in gate.rounds(stimulus.schedule):
        gate.check(bias_auditor.measure(stimulus, inputs))
