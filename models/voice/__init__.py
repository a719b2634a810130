"""A small recurrent network that hears whether a person is speaking from where a beam points."""

from beamscribe.models.voice.detector import VoiceDetector

__all__ = ["VoiceDetector"]
