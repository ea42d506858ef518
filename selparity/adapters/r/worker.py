"""A running R: started on first use, replaced after a crash or a timeout."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from selparity.adapters.r import SCRIPTS
from selparity.adapters.r.provision import is_plain
from selparity.adapters.r.setups import RSetup
from selparity.adapters.r.wire import decode_value, encode_value
from selparity.core.errors import SetupError
from selparity.runtime import channel
from selparity.runtime.supervisor import (
    Supervisor,
    WorkerCommand,
    WorkerCrashError,
    WorkerStartError,
    WorkerTimeoutError,
)


class RError(Exception):
    """R signalled an error. The worker is still usable."""


class RWorkerError(RError):
    """R died or was killed, after reporting `finished` pieces of its work done."""

    def __init__(self, message: str, finished: int = 0, timed_out: bool = False) -> None:
        super().__init__(message)
        self.finished = finished
        self.timed_out = timed_out


class RWorker:
    """Calls from several threads are serialised."""

    def __init__(self, setup: RSetup) -> None:
        self._setup = setup
        self._supervisor = Supervisor(partial(build_r_command, setup))

    def call(self, function: str, arguments: dict[str, Any], timeout: float | None = None) -> Any:
        """Call an R function. Each time that it calls `report_progress`, the timeout restarts."""
        request = encode_value({"name": function, "arguments": arguments})
        finished = 0
        try:
            with self._supervisor.acquire_worker() as process:
                process.send(request)
                while not (message := process.receive(timeout)):
                    finished += 1
        except WorkerStartError as error:
            raise SetupError(f"R does not start ({error}); {self._setup.remedy}") from None
        except WorkerTimeoutError:
            raise RWorkerError(
                f"R call {function!r} exceeded timeout={timeout:g} s", finished, True
            ) from None
        except WorkerCrashError as error:
            cause = error.log_tail or "it crashed or quit"
            raise RWorkerError(f"R stopped: {cause}", finished) from None
        reply = decode_value(message)
        if "lacks_package" in reply:
            raise SetupError(f"R: {' '.join(reply['error'][0].split())}; {self._setup.remedy}")
        if "is_plugin_error" in reply:
            raise SetupError(f"R: {reply['error'][0]}")
        if "error" in reply:
            raise RError(reply["error"][0])
        return reply["value"]

    def close(self) -> None:
        self._supervisor.stop()


def build_r_command(setup: RSetup) -> WorkerCommand:
    python, program, variables = setup.get_launch_settings()
    parent = Path(tempfile.gettempdir())
    directory = tempfile.mkdtemp("-r", "selparity-", parent if is_plain(parent) else "/tmp")
    return WorkerCommand(
        [python, "-I", str(Path(__file__).with_name("host.py")), channel.__file__, program],
        {
            **variables,
            "TMPDIR": directory,
            "SELPARITY_SCRIPTS": str(SCRIPTS),
            "SELPARITY_PLUGIN_SCRIPTS": "\n".join(map(str, setup.scripts)),
        },
        capture_output=True,
        temporary_directory=directory,
    )
