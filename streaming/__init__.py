"""The graph: audio in, events out."""

from beamscribe.streaming.events import Event
from beamscribe.streaming.recognition.executors import Scheduler
from beamscribe.streaming.recognizer import Recognizer
from beamscribe.streaming.settings import Settings, StreamSettings
from beamscribe.streaming.stream import Stream

__all__ = ["Event", "Recognizer", "Scheduler", "Settings", "Stream", "StreamSettings"]
