import ast

import pytest

from support.programs import ROOT

LEVELS = {"cli": 0, "server": 1, "workflows": 2, "streaming": 3, "models": 4, "devices": 4}


def imported_by(folder):
    for file in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{file} has a relative import"
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("folder", LEVELS)
def test_imports_only_point_down(folder):
    others = {name.split(".")[1] for name in imported_by(folder) if name.startswith("beamscribe.")} - {folder}
    assert all(LEVELS[other] > LEVELS[folder] for other in others)


def test_the_graph_has_no_clock_socket_or_device():
    used = {name.split(".")[0] for name in imported_by("streaming")}
    assert not used & {"time", "datetime", "socket", "asyncio", "sounddevice"}
