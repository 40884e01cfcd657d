"""Child processes that start at once, report why they failed, and die with their parent.

They are forked from a server that has imported the libraries but has used neither a GPU nor threads.
"""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from multiprocessing import forkserver, resource_tracker
from multiprocessing.connection import Connection, wait
from typing import Any

from typhoon.errors import InputError, ProcessError

_PRELOADED = [
    "joblib",  # a child of its workers needs its start method
    "typhoon.runs.pipeline",
    "transformers.models.bert.modeling_bert",
    "torch._dynamo",  # the optimiser's first use imports it
]


def run_in_processes(
    function: Callable[..., None], arguments: tuple[Any, ...], environments: Sequence[dict[str, str]]
) -> None:
    """Calls `function` in one process per environment. The first failure ends them all, and is raised."""
    context = multiprocessing.get_context("forkserver")
    _start_server()
    failures, report = context.Pipe(duplex=False)
    children = [
        context.Process(target=_child, args=(function, arguments, dict(os.environ) | environment, report))
        for environment in environments
    ]
    running = {}
    try:
        for child in children:
            child.start()
            running[child.sentinel] = child
        while running:
            for ready in wait([failures, *running]):
                if ready is not failures:
                    child = running.pop(ready)  # type: ignore[arg-type]
                    child.join()
                    if child.exitcode:
                        raise failures.recv() if failures.poll() else _died(child.exitcode)
                elif failures.poll():
                    raise failures.recv()
    finally:
        for child in running.values():
            child.kill()
            child.join()


def _start_server() -> None:
    """The server and its children leave these signals to the parent, which Slurm's requeue relies on."""
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"  # else an import that looks for a GPU spoils forks
    forkserver.set_forkserver_preload(_PRELOADED)
    resource_tracker.ensure_running()  # starting it would unblock them
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGUSR2})
    try:
        forkserver.ensure_running()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _died(code: int) -> ProcessError:
    if code > 0:
        return ProcessError(f"The training process ended with status {code}.")
    hint = " The system does that when memory runs out." if code == -signal.SIGKILL else ""
    return ProcessError(f"The training process was killed by {signal.Signals(-code).name}.{hint}")


def _child(
    function: Callable[..., None], arguments: tuple[Any, ...], environment: dict[str, str], report: Connection
) -> None:
    gc.freeze()  # a collection would walk, and so copy, all that the server imported
    os.environ.clear()
    os.environ.update(environment)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        function(*arguments)
    except InputError as error:
        report.send(InputError(str(error)))
        sys.exit(1)
    except Exception as error:
        report.send(ProcessError(f"{type(error).__name__}: {error}"))
        sys.exit(1)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
