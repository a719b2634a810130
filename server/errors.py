"""How the server says no."""

from beamscribe.streaming.events import Notice

_STATUS = {
    "bad_request": 400,
    "bad_audio": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "idle": 408,
    "room_in_use": 409,
    "too_large": 413,
    "server_full": 503,
    "shutting_down": 503,
}
_CLOSE_CODES = {"too_large": 1009, "server_full": 1013, "shutting_down": 1012}
_POLICY_VIOLATION = 1008
_LONGEST_MESSAGE = 600


class Refusal(Exception):
    """Ends a request or a stream. Each protocol words it in its own way."""

    def __init__(self, code: str, message: str) -> None:
        # A message may quote what the client sent, which can be long, or not even valid Unicode.
        super().__init__(message[:_LONGEST_MESSAGE].encode(errors="replace").decode())
        self.code = code
        self.status = _STATUS.get(code, 400)
        self.close_code = _CLOSE_CODES.get(code, _POLICY_VIOLATION)

    def notice(self) -> Notice:
        return Notice(type="error", code=self.code, message=str(self))

    def warning(self) -> Notice:
        """For a refusal of one message, after which the stream goes on."""
        return Notice(type="warning", code=self.code, message=str(self))


class Gone(Exception):
    """The peer has disconnected, or has stopped reading."""
