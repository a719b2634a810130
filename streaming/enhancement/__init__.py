"""From several microphones to one clean signal."""
