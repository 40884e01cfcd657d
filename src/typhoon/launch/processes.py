"""Child processes that start at once, report why they failed, and die with their parent.

They are forked from a server that has imported the libraries but has used neither a GPU nor threads.
"""

import functools
import gc
import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from logging.handlers import QueueHandler
from multiprocessing import forkserver, resource_tracker
from multiprocessing.connection import wait
from typing import Any

from typhoon.errors import InputError, ProcessError
from typhoon.launch.process_state import environment_variables, keep_freed_memory

_VARIABLES = {
    "PYTORCH_NVML_BASED_CUDA_CHECK": "1",  # else an import that looks for a GPU spoils forks
    "TORCH_CPP_LOG_LEVEL": os.environ.get("TORCH_CPP_LOG_LEVEL", "ERROR"),  # its advice bypasses our log
}
_SECONDS_BETWEEN_LOOKS = 0.5
_PRELOADED = [
    "joblib",  # a child of its workers needs its start method
    "typhoon.launch.worker",
    "typhoon.training.run",
    "transformers.models.bert.modeling_bert",
    "torch._dynamo",  # the optimiser's first use imports it
]


@dataclass
class _Child:
    process: Any
    pipe: Any
    result: Any = None

    def receive(self) -> None:
        """Take in what it has sent so far: messages, and then its failure or its result."""
        while not self.pipe.closed and self.pipe.poll():
            try:
                message = self.pipe.recv()
            except (EOFError, OSError):
                self.pipe.close()
                return
            if isinstance(message, logging.LogRecord):
                logging.getLogger(message.name).handle(message)
            elif isinstance(message, Exception):
                raise message
            else:
                self.result = message


def run_in_processes(
    function: Callable[..., Any], arguments: tuple[Any, ...], environments: Sequence[dict[str, str]]
) -> Any:
    """Call `function` in one process per environment, and return the first one's result.

    Their messages are logged here. The first failure ends them all, and is raised.
    """
    context = multiprocessing.get_context("forkserver")
    _start_server()
    children = []
    try:
        for environment in environments:
            our_end, its_end = context.Pipe(duplex=False)
            variables = dict(os.environ) | _VARIABLES | environment
            process = context.Process(target=_child_main, args=(function, arguments, variables, its_end))
            process.start()
            its_end.close()
            children.append(_Child(process, our_end))
        _wait_for(children)
    finally:
        for child in children:
            child.process.kill()  # which does nothing to one that has ended
            child.process.join()
    return children[0].result


def _wait_for(children: list[_Child]) -> None:
    running = list(children)
    while running:
        sentinels = [child.process.sentinel for child in running]
        pipes = [child.pipe for child in running if not child.pipe.closed]
        ready = wait([*sentinels, *pipes])
        for child in list(running):
            child.receive()
            if child.process.sentinel not in ready:
                continue
            child.process.join()
            running.remove(child)
            if child.process.exitcode:
                raise _died(child.process.exitcode)


def _start_server() -> None:
    """Start the server. It and its children leave signals to the parent, as Slurm's requeue needs."""
    forkserver.set_forkserver_preload(_PRELOADED)
    resource_tracker.ensure_running()  # starting it would unblock them
    signals = {signal.SIGINT, signal.SIGTERM, signal.SIGUSR2}
    before = signal.pthread_sigmask(signal.SIG_BLOCK, signals)
    try:
        with environment_variables(_VARIABLES):
            forkserver.ensure_running()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _died(code: int) -> ProcessError:
    if code > 0:
        return ProcessError(f"The training process ended with status {code}.")
    hint = " The system does that when memory runs out." if code == -signal.SIGKILL else ""
    return ProcessError(f"The training process was killed by {signal.Signals(-code).name}.{hint}")


class _ToParent(QueueHandler):
    def enqueue(self, record: logging.LogRecord) -> None:
        self.queue.send(record)  # type: ignore[attr-defined]


def _child_main(
    function: Callable[..., Any], arguments: tuple[Any, ...], environment: dict[str, str], report: Any
) -> None:
    gc.freeze()  # a collection would walk, and so copy, all that the server imported
    keep_freed_memory()
    os.environ.clear()
    os.environ.update(environment)
    logging.getLogger("typhoon").handlers = [_ToParent(report)]
    logging.getLogger("typhoon").propagate = False
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        report.send(function(*arguments))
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


@functools.cache
def exit_with_sweep() -> None:
    """Make one of joblib's workers end when its sweep is killed. They would go on with the jobs they hold."""
    if multiprocessing.current_process().name == "MainProcess":  # with one job at a time, there are none
        return
    sweep_id = os.getppid()

    def watch() -> None:
        while os.getppid() == sweep_id:  # a worker has no handle to wait on
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
