"""A virtual array: a private PulseAudio whose null sink ALSA offers as the 8-channel input `array8`."""

import contextlib
import ctypes.util
import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.audio import pcm
from support.programs import eventually, need

_MAP = "front-left,front-right,rear-left,rear-right,front-center,lfe,side-left,side-right"


class SoundServer(contextlib.AbstractContextManager):
    def __init__(self):
        need("pulseaudio")
        need("pacat")
        if not ctypes.util.find_library("portaudio"):
            pytest.skip("needs libportaudio2")
        if not any(Path("/usr").glob("lib*/**/alsa-lib/libasound_module_pcm_pulse.so")):
            pytest.skip("needs libasound2-plugins")
        self._folder = tempfile.TemporaryDirectory()
        self._home = Path(self._folder.name)
        config = self._home / "asound.conf"
        config.write_text("pcm.array8 { type pulse  device room.monitor  hint { show on } }\n")
        self.environment = {
            "ALSA_CONFIG_PATH": f"/usr/share/alsa/alsa.conf:{config}",
            "PULSE_SERVER": f"unix:{self._home}/socket",
        }
        self._own = os.environ | self.environment | {"HOME": str(self._home), "XDG_RUNTIME_DIR": str(self._home)}
        self.start()

    def start(self):
        (socket := self._home / "socket").unlink(missing_ok=True)
        sink = f"module-null-sink sink_name=room channels=8 rate=16000 channel_map={_MAP} norewinds=1"
        protocol = f"module-native-protocol-unix socket={socket} auth-anonymous=1"
        command = [
            "pulseaudio",
            "-n",
            "--exit-idle-time=-1",
            "--use-pid-file=no",
            "--disable-shm",
            "-L",
            sink,
            "-L",
            protocol,
        ]
        self.process = subprocess.Popen(command, env=self._own, stderr=subprocess.DEVNULL)
        eventually(socket.exists)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def play(self, samples):
        layout = ["--rate=16000", "--channels=8", "--format=s16le", f"--channel-map={_MAP}"]
        subprocess.run(["pacat", "--device=room", *layout], input=pcm(samples), env=self._own, check=True)

    def __exit__(self, *_):
        self.kill()
        self._folder.cleanup()
