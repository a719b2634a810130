import numpy as np
import pytest

from beamscribe.devices import Array, InputError, preset_names, presets_for
from beamscribe.devices.roles import channel_shift

PAIR = ((-0.05, 0, 0), (0.05, 0, 0))


def load(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    return Array.load(tmp_path / name)


@pytest.mark.parametrize("name", preset_names())
def test_a_preset_gives_every_channel_a_role_and_can_be_saved(name, tmp_path):
    array = Array.load(name.upper())
    assert sorted(array.microphone_channels + array.other_channels) == list(range(array.num_channels))
    array.save(tmp_path / "copy.toml")
    assert Array.load(tmp_path / "copy.toml") == array


def test_a_device_is_recognised_by_name():
    assert presets_for("ReSpeaker 4 Mic Array (UAC1.0): USB Audio (hw:2,0)") == ["respeaker-usb"]
    assert presets_for("seeed-8mic-voicecard") == ["respeaker-4-linear", "respeaker-6"]
    assert Array.preset("respeaker-usb").microphone_channels == (1, 2, 3, 4)


def test_odas_and_acoular_files_load(tmp_path):
    odas = "raw: { nChannels = 4; }\nmapping: { map: (3, 2) }\n"
    odas += "general: { mics = ({mu = (-0.05, +0.0, +0.0)}, {mu = (+0.05, +0.0, +0.0)}); };"
    assert load(tmp_path, "a.CFG", odas) == Array(positions=PAIR, channels=(2, 1), dead=(0, 3))
    acoular = '<?xml version="1.1" encoding="utf-8"?>'
    acoular += '<MicArray><pos x="\t-0.05" y="0" z="0"/><pos x="0.05 " y="0" z="0"/></MicArray>'
    assert load(tmp_path, "a.xml", acoular) == Array(positions=PAIR)


def test_a_file_from_a_windows_editor_loads(tmp_path):
    assert load(tmp_path, "a.toml", "\ufeff\r\nPositions = [[-0.05, 0, 0], [0.05, 0, 0]]\r\n").positions == PAIR


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.toml", "positions = [[-5, 0, 0], [5, 0, 0]]", "centimetres"),
        ("a.toml", "positions = [[-1, 0, 0], [0, 0, 0]]\nchanels = [0, 1]", "'chanels' is not a known key"),
        ("a.toml", "positions = [[0, 0, 0], [0, 0, 0]]", "same place"),
        ("a.toml", "positions = [[0, 0, 0]]\nchannels = [0]\nloopback = [0]", "twice"),
        ("a.toml", "positions = [[0, 0", "not valid TOML"),
        ("a.cfg", "general: {}", "mapping.map"),
        ("a.cfg", "general: {", "not a valid ODAS"),
        ("a.xml", "<a>", "not valid XML"),
    ],
)
def test_a_mistake_is_named(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, name, content)


@pytest.mark.parametrize("shift", range(8))
def test_rotated_channels_are_found_by_the_silent_ones(shift):
    samples = np.random.default_rng(0).normal(size=(3000, 8)) * [1, 1, 1, 1, 1, 1, 0.003, 0]
    assert channel_shift(np.roll(samples, shift, axis=1), Array.preset("respeaker-6")) == shift
