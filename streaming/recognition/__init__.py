"""From a talker's enhanced speech to words."""
