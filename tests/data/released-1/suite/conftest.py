import app
import pytest


@pytest.fixture(scope="session")
def bias_model(pytestconfig):
    return app.text_only if pytestconfig.getoption("bias_baseline") == "fixture" else None
