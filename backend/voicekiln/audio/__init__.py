"""Sound as numpy arrays: reading, writing, levels and spectra. Nothing here imports torch."""
