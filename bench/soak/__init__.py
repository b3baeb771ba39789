"""Long runs that look for faults, and measure no speed."""

ALL = ["soak_damaged", "soak_threads"]
