"""Where sounds come from, and which of them are people talking."""
