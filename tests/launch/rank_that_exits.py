"""A rank that exits straight after its last word with the others, while Gloo's threads lag behind."""

import os
import sys
from pathlib import Path

from torch import distributed

from typhoon.launch import cluster

distributed.init_process_group("cpu:gloo")  # a backend for each device, as on GPUs
held = distributed.group.WORLD  # as DDP and some of PyTorch's modules hold it

# The other threads run only when this one lets them, as can happen on a busy machine.
cores = sorted(os.sched_getaffinity(0))
core = cores[distributed.get_rank() % len(cores)]
for folder in Path("/proc/self/task").iterdir():
    thread = int(folder.name)
    os.sched_setaffinity(thread, {core})
    if thread != os.getpid():
        os.sched_setscheduler(thread, os.SCHED_IDLE, os.sched_param(0))
sys.setswitchinterval(1)

assert cluster.decided_by_rank_0(lambda: "work") == "work"
cluster.wait_for_rank_0()
sum(range(20_000_000))  # holds the GIL, so that a thread which needs it is still waiting at the exit
