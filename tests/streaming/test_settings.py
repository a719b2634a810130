import pytest

from beamscribe.devices import InputError
from beamscribe.streaming import Settings


def test_an_assignment_beats_the_environment_which_beats_the_file(tmp_path, monkeypatch):
    file = tmp_path / "settings.toml"
    file.write_bytes(
        b'\xef\xbb\xbfLook = 370\r\ntalkers = 2\r\n\r\n[Endpoint]\r\npause = 1\r\n[rooms.Hall]\r\nfile = "a"\r\n'
    )
    monkeypatch.setenv("BEAMSCRIBE_TALKERS", "3")
    monkeypatch.setenv("BEAMSCRIBE_SERVER__PORT", "1")
    monkeypatch.setenv("BEAMSCRIBE_SERVER__TOKEN", "")
    settings = Settings.load(file, ["server.port=2", "BEAMFORMER=Mvdr", "rooms.hall.look=5", "server.wyoming=[::1]:7"])
    assert (settings.look, settings.endpoint.pause, settings.talkers, settings.beamformer) == (
        10,
        1,
        3,
        "mvdr",
    )
    assert (settings.server.port, settings.server.token, settings.server.wyoming) == (2, None, ("::1", 7))
    assert (settings.rooms["hall"].file.name, settings.rooms["hall"].look) == ("a", 5)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("endpoint.paus=1", "endpoint.paus.*spelling"),
        ("look=nan", "finite"),
        ("ignore=90", "FROM:TO"),
        ("look", "key=value"),
    ],
)
def test_a_mistake_is_named(assignment, message):
    with pytest.raises(InputError, match=message):
        Settings.load(None, [assignment])


def test_a_token_is_never_shown():
    assert "sesame" not in repr(Settings.load(None, ["server.token=sesame", "server.room_tokens.hall=sesame"]))
