"""Array geometry, and the sources that audio comes from."""

from beamscribe.devices.array import MAX_MICROPHONES, Array, preset_names
from beamscribe.devices.capture import Input, Microphone, list_inputs
from beamscribe.devices.errors import InputError
from beamscribe.devices.files import AudioFile, Playback
from beamscribe.devices.pcm import Encoding, PcmDecoder
from beamscribe.devices.source import Gap, LiveSource, Samples

__all__ = [
    "MAX_MICROPHONES",
    "Array",
    "AudioFile",
    "Encoding",
    "Gap",
    "Input",
    "InputError",
    "LiveSource",
    "Microphone",
    "PcmDecoder",
    "Playback",
    "Samples",
    "list_inputs",
    "preset_names",
]
