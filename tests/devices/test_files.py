import io
import struct

import av
import numpy as np
import pytest
import soundfile

from beamscribe.devices import InputError, Merged, PcmDecoder, open_audio
from beamscribe.devices.files import Piped
from beamscribe.devices.pcm import encode_s24

TONES = (0.3 * np.sin(2 * np.pi * np.arange(24_000)[:, None] * [440, 660] / 48_000)).astype(np.float32)


def read(recording):
    with recording:
        return np.concatenate(list(recording.blocks()))


def wav(subtype="PCM_16", container="WAV"):
    soundfile.write(buffer := io.BytesIO(), TONES, 48_000, subtype, format=container)
    return buffer.getvalue()


@pytest.mark.parametrize("container", ["WAV", "WAVEX", "RF64"])
@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT"])
def test_wav_reads_the_same_from_a_file_and_a_pipe(container, subtype):
    data = wav(subtype, container)
    np.testing.assert_allclose(read(open_audio(io.BytesIO(data))), TONES, atol=0.01)
    np.testing.assert_array_equal(read(Piped(io.BytesIO(data), "pipe")), read(open_audio(io.BytesIO(data))))


@pytest.mark.parametrize("claimed", [0, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF])
def test_a_wav_of_unknown_length_is_read_to_its_end(claimed):
    data = wav()[:40] + struct.pack("<I", claimed) + wav()[44:]
    assert len(read(open_audio(io.BytesIO(data)))) == len(TONES)


@pytest.mark.parametrize("suffix", ["flac", "ogg", "mp3", "m4a", "webm"])
def test_compressed_files_keep_their_channels(tmp_path, suffix):
    path = tmp_path / f"tones.{suffix}"
    if codec := {"m4a": "aac", "webm": "libopus"}.get(suffix):
        with av.open(path, "w") as container:
            frame = av.AudioFrame.from_ndarray(TONES.reshape(1, -1), format="flt", layout="stereo")
            frame.sample_rate, stream = 48_000, container.add_stream(codec, 48_000)
            container.mux(stream.encode(frame) + stream.encode(None))
    else:
        soundfile.write(path, TONES, 48_000)
    assert np.abs(np.fft.rfft(read(open_audio(path)), 48_000, axis=0)).argmax(0).tolist() == [440, 660]


def test_files_merge_in_order_and_a_short_one_is_padded(tmp_path):
    for name, samples, rate in (
        ("b.wav", TONES[:, 0], 48_000),
        ("a.wav", TONES[:-9, 1], 48_000),
        ("c.wav", TONES, 8000),
    ):
        soundfile.write(tmp_path / name, samples, rate, "FLOAT")
    merged = read(Merged([tmp_path / "b.wav", tmp_path / "a.wav"]))
    np.testing.assert_array_equal(merged[:-9], TONES[:-9])
    assert len(merged) == len(TONES)
    with pytest.raises(InputError, match="8000 Hz"):
        Merged([tmp_path / "b.wav", tmp_path / "c.wav"])


def test_24_bit_samples_survive_a_split_anywhere():
    data, decoder = encode_s24(TONES[:50]), PcmDecoder("s24le", 2)
    np.testing.assert_allclose(
        np.concatenate([decoder.decode(data[at : at + 7]) for at in range(0, 300, 7)]), TONES[:50], atol=1e-6
    )
