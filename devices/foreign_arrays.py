"""Other tools' geometry files, as the fields of an `Array`."""

from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import libconf

from beamscribe.devices.errors import InputError
from beamscribe.devices.text import read_text


def read_odas(path: Path) -> dict[str, Any]:
    """ODAS counts channels from 1."""
    try:
        config = libconf.loads(read_text(path), filename=str(path), includedir=str(path.parent))
        channels = [channel - 1 for channel in config["mapping"]["map"]]
        total = min(config.get("raw", {}).get("nChannels", 0), 1024)
        return {
            "positions": [microphone["mu"] for microphone in config["general"]["mics"]],
            "channels": channels,
            "dead": [channel for channel in range(total) if channel not in channels],
        }
    except libconf.ConfigParseError as error:
        raise InputError(f"{path} is not a valid ODAS configuration: {error}. Correct that line.") from error
    except (KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} needs `mapping.map`, and `general.mics` with a `mu` for each.") from error


def read_acoular(path: Path) -> dict[str, Any]:
    try:
        elements = ElementTree.fromstring(read_text(path).lstrip()).iter("pos")
    except ElementTree.ParseError as error:
        raise InputError(f"{path} is not valid XML: {error}. Correct that line.") from error
    return {"positions": [[element.get(axis, "").strip() for axis in "xyz"] for element in elements]}
