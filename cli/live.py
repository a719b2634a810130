"""Commands that work on live audio."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from beamscribe.cli.options import Device, File, with_settings
from beamscribe.cli.stopping import signalled, stop_at_once, stop_gently

if TYPE_CHECKING:
    from beamscribe.server.send import Sender
    from beamscribe.streaming import Settings

Port = Annotated[int | None, typer.Option(help="The port to listen on.", show_default="8000")]
AsJson = Annotated[bool, typer.Option("--json", help="Print every event as a line of JSON.")]


async def _run_until_signalled(sender: "Sender") -> bool:
    """Whether a signal, rather than the end of the source, stopped it."""
    import asyncio

    waiting = asyncio.create_task(signalled())
    waiting.add_done_callback(lambda _: sender.stop())
    await sender.run()
    return not waiting.cancel()


@with_settings
def demo(
    settings: "Settings",
    port: Annotated[int, typer.Option(help="The port to listen on.", show_default="a free one")] = 0,
    loop: Annotated[bool, typer.Option("--loop", help="Play it again and again, until Ctrl-C.")] = False,
) -> None:
    """Play the bundled scene through the real server, live."""
    import asyncio
    import logging

    from beamscribe.cli.display import live_view
    from beamscribe.devices.demo import DEMO_SCENE, SPELLING_SCENE
    from beamscribe.models.hmm import find_hmm
    from beamscribe.server.run import running
    from beamscribe.server.send import Sender
    from beamscribe.workflows.live import open_source

    scene = SPELLING_SCENE if find_hmm(settings.model) else DEMO_SCENE
    own = settings.updated({"device": None, "file": None, "array": "circular8", "server.port": port})
    logging.getLogger("beamscribe.server.service").setLevel(logging.WARNING)

    async def play() -> None:
        async with running(own) as server:
            print(
                "A synthetic scene: two voices and a fan in a simulated room, on 8 microphones.",
                file=sys.stderr,
            )
            print(f"The console is at http://{server.address}/", file=sys.stderr)
            while True:
                with open_source(own.updated({"file": scene})) as (source, array), live_view() as show:
                    sender = Sender(source, array, own.for_stream(), server.address, "default", server.token, show)
                    if await _run_until_signalled(sender) or not loop:
                        return

    stop_at_once()
    asyncio.run(play())


@with_settings
def listen(settings: "Settings", device: Device = None, file: File = None, as_json: AsJson = False) -> None:
    """Show live text in the terminal."""
    from beamscribe.cli.display import live_view
    from beamscribe.streaming import Recognizer
    from beamscribe.workflows.live import listen, open_source

    stop_at_once()
    with open_source(settings := settings.overridden({"device": device, "file": file})) as (source, array):
        recognizer = Recognizer(settings)
        recognizer.warm_up()
        stopped = stop_gently()
        print(f"Listening to {source.channels} channel(s) at {source.rate} Hz. Ctrl-C stops.", file=sys.stderr)
        with live_view(as_json) as show:
            for event in listen(recognizer, source, array, stopped.is_set):
                show(event)


@with_settings
def serve(
    settings: "Settings",
    device: Device = None,
    file: File = None,
    host: Annotated[str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")] = None,
    port: Port = None,
    record: Annotated[Path | None, typer.Option(metavar="DIR", help="Keep audio and transcripts here.")] = None,
) -> None:
    """Run the WebSocket service and its console."""
    import asyncio
    import logging

    from beamscribe.server.logs import log_as_json
    from beamscribe.server.run import running

    flags = {"device": device, "file": file, "record": record, "server.host": host, "server.port": port}

    async def run() -> None:
        async with running(settings.overridden(flags)) as server:
            logging.getLogger("beamscribe.server").info("Ready at http://%s/", server.address)
            await signalled()

    if not sys.stderr.isatty():
        log_as_json()
    stop_at_once()
    asyncio.run(run())


@with_settings
def send(
    settings: "Settings",
    server: Annotated[str, typer.Argument(metavar="URL", help="Such as ws://host:8000 or wss://host.")],
    room: Annotated[str, typer.Option(metavar="NAME", help="The room to be the source of.")] = "default",
    device: Device = None,
    file: File = None,
    as_json: AsJson = False,
) -> None:
    """Forward an array to a server elsewhere. Its token comes from BEAMSCRIBE_SERVER__TOKEN."""
    import asyncio

    from beamscribe.cli.display import live_view
    from beamscribe.server.send import Sender, expectation
    from beamscribe.workflows.live import open_source

    settings = settings.overridden({"device": device, "file": file})
    with open_source(settings) as (source, array), live_view(as_json) as show:
        sender = Sender(source, array, settings.for_stream(), server, room, settings.server.given_token(), show)
        sender.first_messages = expectation(settings)
        asyncio.run(_run_until_signalled(sender))
