"""Times warpix beside its peers on a GPU: `python -m bench --help`."""
