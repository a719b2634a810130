"""A small recurrent network that tells a person speaking from music, machines and crowds."""

from beamscribe.models.voice.detector import VoiceDetector

__all__ = ["VoiceDetector"]
