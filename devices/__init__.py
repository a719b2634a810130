"""Array geometry, and the sources that audio comes from."""

from beamscribe.devices.array import MAX_MICROPHONES, Array, preset_names, presets_for
from beamscribe.devices.capture import Microphone
from beamscribe.devices.errors import InputError
from beamscribe.devices.files import Merged, Playback, Recorded, open_audio
from beamscribe.devices.inputs import Input, list_inputs
from beamscribe.devices.pcm import Encoding, PcmDecoder, PcmFormat
from beamscribe.devices.source import Alert, Gap, LiveSource, Samples

__all__ = [
    "MAX_MICROPHONES",
    "Alert",
    "Array",
    "Encoding",
    "Gap",
    "Input",
    "InputError",
    "LiveSource",
    "Merged",
    "Microphone",
    "PcmDecoder",
    "PcmFormat",
    "Playback",
    "Recorded",
    "Samples",
    "list_inputs",
    "open_audio",
    "preset_names",
    "presets_for",
]
