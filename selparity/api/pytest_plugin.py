"""The fixtures. pytest loads this module in every project, so it imports little."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

import pytest

if TYPE_CHECKING:
    from selparity.api.testing import BaselineAssertion, RecordingAssertion

UPDATE_FLAG = "--selparity-update"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        UPDATE_FLAG, action="store_true", help="record selparity's baselines and recordings again"
    )


@pytest.fixture
def selparity_baseline(request: pytest.FixtureRequest) -> BaselineAssertion:
    """Compare an engine with baselines/MODULE/TEST.json, beside the test's file."""
    from selparity.api.testing import BaselineAssertion

    path = _get_test_path(request, "baselines")
    return BaselineAssertion(path, request.config.getoption(UPDATE_FLAG), UPDATE_FLAG)


@pytest.fixture
def selparity_recording(request: pytest.FixtureRequest) -> RecordingAssertion:
    """Compare a function with recordings/MODULE/TEST.json, beside the test's file."""
    from selparity.api.testing import RecordingAssertion

    path = _get_test_path(request, "recordings")
    return RecordingAssertion(path, request.config.getoption(UPDATE_FLAG), UPDATE_FLAG)


def _get_test_path(request: pytest.FixtureRequest, directory_name: str) -> Path:
    test = request.node.nodeid.partition("::")[2].replace("::", ".")
    directory = request.path.parent / directory_name / request.path.stem
    return directory / f"{quote(test, safe='[]=,')}.json"
