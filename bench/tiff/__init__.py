"""The TIFF rows: from a file in the page cache to a finished GPU array, opening included."""
