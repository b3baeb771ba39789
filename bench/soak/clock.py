"""Progress and time limits."""

import faulthandler
import time

from bench.ours import BenchError

HANG_SECONDS = 4


class Clock:
    """A run that is still in a call after its limit and HANG_SECONDS ends the process."""

    def __init__(self, total: int, what: str, limit: float) -> None:
        self.total, self.what, self.limit = total, what, limit

    def __enter__(self) -> "Clock":
        print(f"  limit: {self.limit} s; a 'Timeout' with stacks below means a hang", flush=True)
        self.start, self.tenths = time.perf_counter(), 0
        faulthandler.dump_traceback_later(self.limit + HANG_SECONDS, exit=True, file=2)
        return self

    def __exit__(self, *_: object) -> None:
        faulthandler.cancel_dump_traceback_later()

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.start

    @property
    def late(self) -> bool:
        return self.seconds > self.limit

    def tick(self, done: int, note: str) -> None:
        state = f"{done:,} of {self.total:,} {self.what}, {note}"
        if (tenths := done * 10 // self.total) > self.tenths:
            self.tenths = tenths
            print(f"  {self.seconds:5.1f} s: {state}", flush=True)
        if done < self.total and self.late:
            raise BenchError(f"stopped at the time limit of {self.limit} s after {state}")
