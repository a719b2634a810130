"""Stream a recording to a server, and print each sentence with its direction.

python examples/client.py ws://127.0.0.1:8000 meeting.flac circular8
"""

import asyncio
import json
import os
import sys

import soundfile
from websockets.asyncio.client import connect


async def main(server: str, file: str, array: str = "") -> None:
    audio = soundfile.info(file)
    url = f"{server}/v1/stream?array={array}&rate={audio.samplerate}&channels={audio.channels}"
    token = os.environ.get("BEAMSCRIBE_SERVER__TOKEN")
    async with connect(url, additional_headers={"Authorization": f"Bearer {token}"} if token else {}) as link:

        async def send() -> None:
            for block in soundfile.blocks(file, audio.samplerate // 10, dtype="int16"):
                await link.send(block.tobytes())
            await link.send(json.dumps({"type": "end"}))

        sending = asyncio.create_task(send())
        async for message in link:
            event = json.loads(message)
            if event["type"] == "final":
                print(event["azimuth"], event["text"])
            elif event["type"] == "error":
                sys.exit(event["message"])
        await sending


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
