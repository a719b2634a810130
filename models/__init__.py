"""Features, acoustic models and the search."""
