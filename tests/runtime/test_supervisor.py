import os
import subprocess
import sys
import time

import psutil
import pytest

from selparity.adapters.python.process import UserProcess
from selparity.runtime.supervisor import (
    Supervisor,
    WorkerCommand,
    WorkerCrashError,
    WorkerStartError,
    WorkerTimeoutError,
)
from selparity.runtime.user_code.pickling import serialise_by_value

EVALUATOR = """
import os, re, subprocess, sys, time
from selparity.runtime.channel import open_channel, read_message, write_message
print("start-up banner", end="", flush=True)
requests, replies = open_channel()
write_message(replies, b"")
while True:
    write_message(replies, str(eval(read_message(requests))).encode())
"""


@pytest.fixture
def evaluate():
    command = WorkerCommand([sys.executable, "-c", EVALUATOR], os.environ, capture_output=True)
    supervisor = Supervisor(lambda: command)

    def evaluate_expression(expression, timeout=30):
        with supervisor.acquire_worker() as process:
            process.send(expression.encode())
            return process.receive(timeout).decode()

    yield evaluate_expression
    supervisor.stop()


def wait_until_exited(pid):
    deadline = time.monotonic() + 20
    with pytest.raises(psutil.NoSuchProcess):
        while time.monotonic() < deadline:
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                raise psutil.ZombieProcess(pid)
            time.sleep(0.02)


def test_standard_streams_are_separate_from_messages(evaluate):
    assert evaluate("print('noise', flush=True) or sys.stdin.read() + 'x' * 10**6") == "x" * 10**6


def test_timeout_kills_descendants_and_restarts(evaluate):
    pid = evaluate("os.getpid()")
    child = evaluate("subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(99)']).pid")
    with pytest.raises(WorkerTimeoutError, match=r"timeout=0\.1 s"):
        evaluate("time.sleep(99)", 0.1)
    wait_until_exited(int(child))
    assert evaluate("os.getpid()") != pid


def test_crash_is_detected_while_a_forked_child_holds_the_pipe(evaluate):
    with pytest.raises(WorkerCrashError, match="exit code 7: reason"):
        evaluate("(os.write(2, b'reason'), os._exit(7)) if os.fork() else time.sleep(99)")
    assert evaluate("1 + 1") == "2"


@pytest.mark.parametrize("arguments", [["/no/such/program"], [sys.executable, "-c", "pass"]])
def test_start_failure_removes_the_temporary_directory(arguments, tmp_path):
    command = WorkerCommand(arguments, os.environ, temporary_directory=str(tmp_path))
    with pytest.raises(WorkerStartError), Supervisor(lambda: command).acquire_worker():
        pass
    assert not tmp_path.exists()


def test_worker_that_holds_the_gil_dies_with_its_parent():
    parent = f"""
import os, sys
from selparity.runtime.supervisor import Supervisor, WorkerCommand
command = WorkerCommand([sys.executable, "-c", {EVALUATOR!r}], os.environ)
with Supervisor(lambda: command).acquire_worker() as process:
    process.send(b"os.getpid()")
    print(process.receive(30).decode(), flush=True)
    process.send(b"sum(range(10**10))")
    os._exit(1)
"""
    wait_until_exited(int(subprocess.run([sys.executable, "-c", parent], stdout=-1).stdout))


class MarkProcess:
    """A user function that returns the names of the functions that ran in its process."""

    def __init__(self, name):
        self.name = name

    def load_code(self):
        os.environ["FUNCTION_NAMES"] = os.environ.get("FUNCTION_NAMES", "") + self.name

    def __call__(self):
        return os.environ["FUNCTION_NAMES"]


def test_two_user_functions_never_share_a_process():
    processes = UserProcess()
    functions = {name: serialise_by_value(MarkProcess(name), {__name__}) for name in "ab"}
    try:
        assert [processes.call(functions[name], (), 30)[0] for name in "abab"] == list("abab")
    finally:
        processes.close()
