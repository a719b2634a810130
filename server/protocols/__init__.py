"""The ways to talk to the server. Each is a thin adapter over one `Session`."""
