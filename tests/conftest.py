import os

import pytest

from beamscribe.streaming import Recognizer, Settings
from support.served import Served
from support.sound_server import SoundServer


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="Count a skipped test as a failure.")


def pytest_configure():
    for name in [name for name in os.environ if name.startswith("BEAMSCRIBE_") and name != "BEAMSCRIBE_CACHE"]:
        del os.environ[name]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def parakeet():
    return Recognizer(Settings.load())


@pytest.fixture(scope="session")
def alphadigits():
    return Recognizer(Settings(model="alphadigits"))


@pytest.fixture(scope="session")
def server(alphadigits):
    with Served(alphadigits) as served:
        yield served


@pytest.fixture
def sound_server(monkeypatch):
    with SoundServer() as running:
        for name, value in running.environment.items():
            monkeypatch.setenv(name, value)
        yield running
