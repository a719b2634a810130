"""Commands that get a machine and an array ready."""

from typing import TYPE_CHECKING

from beamscribe.cli.options import with_settings

if TYPE_CHECKING:
    from beamscribe.streaming import Settings


def devices() -> None:
    """List the inputs, with the array preset that matches each."""


@with_settings
def prepare(settings: "Settings") -> None:
    """Fetch, convert and compile now, so that later runs need no network. Prints the model's folder."""
    from beamscribe.streaming import Recognizer

    recognizer = Recognizer(settings)
    recognizer.warm_up()
    print(recognizer.model.folder)
