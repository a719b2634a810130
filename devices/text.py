"""Reads the text files that people type."""

import tomllib
from pathlib import Path
from typing import Any

from beamscribe.devices.errors import InputError


def read_text(path: Path, limit: int = 2**26) -> str:
    try:
        if path.stat().st_size > limit:
            raise InputError(f"{path} is larger than {limit // 2**20} MB. Check that it is the right file.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def read_toml(path: Path) -> dict[str, Any]:
    """The file's table, with its keys in lower case."""
    try:
        return _lower_keys(tomllib.loads(read_text(path)))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct that line.") from error


def _lower_keys(table: dict[str, Any]) -> dict[str, Any]:
    return {key.lower(): _lower_keys(value) if isinstance(value, dict) else value for key, value in table.items()}
