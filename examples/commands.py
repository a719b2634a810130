"""From a named microphone to a command and its direction. "Please" is the wake phrase.

python examples/commands.py DEVICE [ARRAY]
"""

import contextlib
import sys

from beamscribe.devices import Array, Microphone
from beamscribe.streaming import Recognizer
from beamscribe.streaming.events import Final, Ready
from beamscribe.workflows.live import listen

GRAMMAR = """
#JSGF V1.0;
grammar home;
<wake> = please | hey robot;
<room> = kitchen {kitchen} | bedroom {bedroom} | hall {hall};
public <lights> = <wake> (turn | switch) (on {on} | off {off}) [the] <room> (light | lights);
public <come> = <wake> come [over] here;
"""


def main(device: str, array: str | None = None) -> None:
    recognizer = Recognizer()
    recognizer.expect(grammar=GRAMMAR)
    recognizer.warm_up()
    with contextlib.closing(Microphone(device, Array.load(array) if array else None)) as microphone:
        for event in listen(recognizer, microphone, microphone.array):
            if isinstance(event, Ready):
                print("Listening.", flush=True)
            elif isinstance(event, Final):
                print(event.rule, *event.tags, "from", event.azimuth, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
