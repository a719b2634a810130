import contextlib
import os
import signal

import numpy as np
import pytest

from beamscribe.devices import Alert, Array, Gap, Input, InputError, Microphone
from beamscribe.devices.inputs import choose_input, identify, lasting_name, permission_hint
from beamscribe.devices.recorder import Request, negotiate
from beamscribe.devices.ring import Ring
from support.audio import CIRCLE
from support.programs import eventually

NAME = "ReSpeaker 4 Mic Array (UAC1.0): USB Audio"


def usb(number, port, channels=6):
    return Input(number, f"{NAME} (hw:{number},0)", "ALSA", channels, 44_100, card=f"Array_{number}", port=port)


def test_an_overflow_is_a_gap_in_its_place():
    ring = Ring(1, 10, 1)
    for value in 1, 2, 3:
        ring.write(np.full((4, 1), value))
    assert ring.read()[:, 0].tolist() == [1] * 4 + [2] * 4
    ring.write(np.full((4, 1), 4))
    assert ring.read() == Gap(0.4)
    assert ring.read()[:, 0].tolist() == [4] * 4


def test_twins_must_be_told_apart_and_never_swap():
    before, after = [usb(1, "1-1"), usb(2, "1-2")], [usb(1, "1-2"), usb(2, "1-1")]
    with pytest.raises(InputError, match=r"usb:1-1.*usb:1-2"):
        choose_input(before, "respeaker")
    name = lasting_name(before, choose_input(before, "card:array_2"), "card:array_2")
    assert choose_input(after, name).port == "1-2"
    with pytest.raises(InputError, match="no input device"):
        choose_input(after[1:], name)


def test_a_device_is_found_again_under_another_number_at_its_own_rate():
    _, opened = negotiate(Request("respeaker"), [usb(1, "1-1")])
    assert (opened.array, opened.channels, opened.rate) == (Array.preset("respeaker-usb"), 6, 16_000)
    assert negotiate(opened, [usb(3, "2-4")]) == (usb(3, "2-4"), opened)


def test_mono_firmware_is_named():
    with pytest.raises(InputError, match="6-channel firmware"):
        negotiate(Request("respeaker"), [usb(1, "1-1", channels=1)])


def test_the_host_api_with_every_channel_wins():
    inputs = [
        Input(0, NAME[:31], "MME", 2, 44_100, is_default=True),
        Input(1, NAME, "Windows WASAPI", 6, 16_000),
    ]
    assert choose_input(inputs, "respeaker") == choose_input(inputs, None) == inputs[1]


def test_a_card_is_identified_from_sysfs(tmp_path):
    (tmp_path / "card2").mkdir()
    (tmp_path / "card2/id").write_text("Array\n")
    (tmp_path / "card2/device").symlink_to(tmp_path / "usb1/1-1/1-1.4/1-1.4:1.0")
    assert identify(f"{NAME} (hw:2,0)", tmp_path) == {"card": "Array", "port": "1-1.4"}


def test_a_card_that_may_not_be_opened_names_its_group(tmp_path, monkeypatch):
    (card := tmp_path / "pcmC0D0c").touch()
    assert permission_hint(tmp_path) == ""
    monkeypatch.setattr(os, "access", lambda *_: False)
    assert f"group {card.stat().st_gid}" in permission_hint(tmp_path)


@pytest.mark.usefixtures("sound_server")
def test_zeros_are_reported_and_a_hung_driver_is_replaced():
    def next_of(kind):
        return eventually(lambda: isinstance(arrived := microphone.read(), kind) and arrived)

    with contextlib.closing(Microphone("array8", CIRCLE)) as microphone:
        microphone.start()
        assert "privacy settings" in next_of(Alert).message
        microphone._recorder.process.send_signal(signal.SIGSTOP)
        assert next_of(Alert).code == "device_lost"
        assert 3 < next_of(Gap).seconds < 15
