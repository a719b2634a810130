"""Interleaved PCM bytes to samples, and back."""

import io
import re
from typing import Literal, NamedTuple

import numpy as np
import soundfile

from beamscribe.devices.errors import InputError
from beamscribe.devices.source import Samples

Encoding = Literal["s16le", "s24le", "s32le", "f32le", "u8", "mulaw"]

_SUBTYPES: dict[Encoding, tuple[str, int]] = {
    "s16le": ("PCM_16", 2),
    "s24le": ("PCM_24", 3),
    "s32le": ("PCM_32", 4),
    "f32le": ("FLOAT", 4),
    "u8": ("PCM_U8", 1),
    "mulaw": ("ULAW", 1),
}
_CONTAINERS = {
    b"RIFF": "WAV",
    b"RF64": "WAV",
    b"fLaC": "FLAC",
    b"OggS": "Ogg",
    b"\x1a\x45\xdf\xa3": "WebM",
    b"ID3\x03": "MP3",
    b"ID3\x04": "MP3",
}


class PcmDecoder:
    """Takes bytes in pieces of any length: what is left of a split sample waits for the next piece."""

    def __init__(self, encoding: Encoding, channels: int) -> None:
        self._subtype, width = _SUBTYPES[encoding]
        self._channels, self.stride = channels, channels * width
        self._leftover = b""

    def decode(self, data: bytes) -> Samples:
        data = self._leftover + data
        whole = len(data) - len(data) % self.stride
        self._leftover = data[whole:]
        samples: Samples
        if self._subtype == "PCM_16" or not whole:  # Nearly all live audio, and worth a short cut.
            samples = np.frombuffer(data, "<i2", whole // 2) * np.float32(2**-15)
        else:
            layout = {"samplerate": 1, "channels": 1, "subtype": self._subtype, "endian": "LITTLE"}
            samples, _ = soundfile.read(io.BytesIO(data[:whole]), dtype="float32", format="RAW", **layout)
        return samples.reshape(-1, self._channels)


class PcmFormat(NamedTuple):
    rate: int
    channels: int
    encoding: Encoding

    @classmethod
    def parse(cls, text: str) -> "PcmFormat":
        match = re.fullmatch(r"([1-9]\d{0,6}):([1-9]\d{0,2}):(\w+)", text.strip().lower())
        for encoding in _SUBTYPES:
            if match and match[3] == encoding:
                return cls(int(match[1]), int(match[2]), encoding)
        raise InputError(f"'{text}' is not RATE:CHANNELS:ENCODING. The encodings are {', '.join(_SUBTYPES)}.")

    def decoder(self) -> PcmDecoder:
        return PcmDecoder(self.encoding, self.channels)


def container_of(start: bytes) -> str | None:
    """The name of the file format that begins with these bytes, if it is a common one."""
    return "MP4" if start[4:8] == b"ftyp" else _CONTAINERS.get(start[:4])


def split_wav(start: bytes) -> tuple[PcmFormat, bytes]:
    """The format in a WAV stream's header, and the bytes after it. The length that it claims is ignored."""
    encodings = {subtype: encoding for encoding, (subtype, _) in _SUBTYPES.items()}
    try:
        header = soundfile.info(io.BytesIO(start))
        at = 12
        while at < len(start) and start[at : at + 4] != b"data":
            size = int.from_bytes(start[at + 4 : at + 8], "little")
            at += 8 + size + size % 2
        return PcmFormat(header.samplerate, header.channels, encodings[header.subtype]), start[at + 8 :]
    except (soundfile.SoundFileError, KeyError) as error:
        raise InputError("The WAV header is incomplete, or its samples are compressed. Send plain PCM.") from error


def _quantised(samples: Samples, bits: int) -> Samples:
    full_scale = 2 ** (bits - 1)
    steps: Samples = np.rint(np.clip(np.nan_to_num(samples) * full_scale, -full_scale, full_scale - 1))
    return steps


def encode_s16(samples: Samples) -> bytes:
    return _quantised(samples, 16).astype("<i2").tobytes()


def encode_s24(samples: Samples) -> bytes:
    return _quantised(samples, 24).astype("<i4").reshape(-1, 1).view(np.uint8)[:, :3].tobytes()
