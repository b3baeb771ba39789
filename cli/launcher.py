#!/usr/bin/env python3
"""The `warpix` that a wheel puts on PATH. It only starts the program inside the package.

That program cannot go on PATH itself: the way from there to its library differs between installs.
"""

import os
import signal
import sys
from importlib.util import find_spec

package = find_spec("warpix")  # Unlike an import, this loads nothing.
if package is None or package.origin is None:
    sys.exit(f"warpix: {sys.executable} cannot find the warpix package")
# Python ignores these two, and the program would inherit that.
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
# The program asks this Python's botocore for the credentials of roles and SSO.
os.environ.setdefault("WARPIX_INTERPRETER", sys.executable)
os.execv(os.path.join(os.path.dirname(package.origin), "bin", "warpix"), sys.argv)
