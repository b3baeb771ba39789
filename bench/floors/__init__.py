"""Each row's floor, and where its time above that goes."""
