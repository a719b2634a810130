"""Short-time spectra, and linear algebra on every bin at once."""
