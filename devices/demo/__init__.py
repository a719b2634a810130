"""Synthetic recordings from the `circular8` array. `scripts/demo_scene.py` makes them."""

from pathlib import Path

DEMO_SCENE = Path(__file__).parent / "meeting.flac"
DEMO_MANIFEST = DEMO_SCENE.with_suffix(".jsonl")
SPELLING_SCENE = DEMO_SCENE.with_name("spelling.flac")
