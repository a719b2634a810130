import os
import shutil
import socket
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import pytest

from beamscribe.models.errors import ModelError
from beamscribe.models.parakeet import Parakeet, convert, obtain, store
from support.programs import beamscribe, free_port


@pytest.fixture
def checkpoint(tmp_path):
    (folder := tmp_path / "checkpoint").mkdir()
    for name in store.CHECKSUMS:
        (folder / name).write_text("{}")
    return str(folder)


def test_an_unreachable_hub_is_named_with_the_remedies(tmp_path):
    closed = {
        "HF_ENDPOINT": f"http://127.0.0.1:{free_port()}",
        "BEAMSCRIBE_CACHE": str(tmp_path),
        "NO_PROXY": "127.0.0.1",
    }
    status, _, errors = beamscribe("prepare", env=os.environ | closed)
    assert status == 2
    assert "Cannot fetch" in errors
    assert "alphadigits" in errors
    assert "Traceback" not in errors


def test_disk_space_is_checked_before_fetching(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(10**9))
    with pytest.raises(ModelError, match=r"needs 3\.\d GB"):
        obtain("parakeet", tmp_path)


def test_a_conversion_is_atomic_and_happens_once(checkpoint, tmp_path, monkeypatch):
    calls = []

    def interrupted_once(_, folder):
        calls.append(folder)
        (folder / f"part{len(calls)}").touch()
        if len(calls) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(convert, "convert", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        obtain(checkpoint, tmp_path)
    with ThreadPoolExecutor() as pool:
        (folder,) = set(pool.map(obtain, [checkpoint] * 4, [tmp_path] * 4))
    assert [file.name for file in folder.iterdir()] == ["part2"]


def test_a_damaged_checkpoint_is_named(checkpoint, tmp_path):
    with pytest.raises(ModelError, match="not a whole Parakeet"):
        obtain(checkpoint, tmp_path)


def test_a_prepared_model_needs_no_network_and_writes_nothing(parakeet, monkeypatch):
    cache = parakeet.model.folder.parent
    before = {file: file.stat().st_mtime_ns for file in [cache, *cache.rglob("*")]}
    monkeypatch.delattr(socket, "socket")
    Parakeet(obtain("parakeet", cache))
    assert {file: file.stat().st_mtime_ns for file in [cache, *cache.rglob("*")]} == before
