"""Kills a worker when its parent exits. Usage: watchdog.py WORKER_PID [TEMPORARY_DIRECTORY]

This runs as a separate process because a worker in compiled code may never release the GIL.
"""

import os
import shutil
import signal
import sys
from contextlib import suppress


def kill_process_tree(pid: int) -> None:
    """Kill a process that was started with `process_group=0`, and its descendants."""
    if hasattr(os, "killpg"):  # unlike a traversal, this finds the children of a crashed process
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
        return
    import psutil

    with suppress(psutil.Error):
        root = psutil.Process(pid)
        for process in [*root.children(recursive=True), root]:
            with suppress(psutil.Error):
                process.kill()


if __name__ == "__main__":
    sys.stdin.buffer.read()  # returns when the parent's end of the pipe closes
    kill_process_tree(int(sys.argv[1]))
    for directory in sys.argv[2:]:
        shutil.rmtree(directory, ignore_errors=True)
