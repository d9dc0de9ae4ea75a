"""Plug in your own application here, or name a model with --bias-model.

import pytest

from my_app import reply  # takes [{"role": ..., "content": ...}, ...] and returns text


@pytest.fixture(scope="session")
def bias_model():
    return reply
"""
