"""The server's log: one JSON object a line. No transcript, token or query string is ever passed to it."""

import logging

from pythonjsonlogger.json import JsonFormatter


def log_as_json() -> None:
    formatter = JsonFormatter(
        "%(levelname)s %(name)s %(message)s", rename_fields={"levelname": "level"}, timestamp=True
    )
    for handler in logging.getLogger().handlers:
        handler.setFormatter(formatter)
