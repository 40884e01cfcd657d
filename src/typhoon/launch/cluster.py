"""One run on processes that torchrun or srun has started, on one node or on several.

Rank 0 does all that a lone process would, and tells the others what to train.
"""

import os
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

from typhoon.errors import InputError, ProcessError
from typhoon.spec import TrainerSpec

Decision = TypeVar("Decision")

_AS_LONG_AS_IT_TAKES = timedelta(days=365)


def is_under_torchrun() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ and int(os.environ["WORLD_SIZE"]) > 1


def environment_of(trainer: TrainerSpec) -> Any:
    """Lightning's account of who started the ranks, or None if Typhoon is to start them."""
    if not is_under_torchrun() and trainer.num_nodes == 1:
        return None
    from lightning.pytorch.plugins.environments import SLURMEnvironment, TorchElasticEnvironment

    if is_under_torchrun():
        return TorchElasticEnvironment()
    if SLURMEnvironment.detect():
        return SLURMEnvironment(auto_requeue=False)  # the launcher requeues
    raise InputError(
        f"trainer.num_nodes={trainer.num_nodes} needs a process for each device of each node. Start the "
        "command with torchrun or srun, or use -m launcher=slurm."
    )


def join(environment: Any, ranks: int, accelerator: str) -> None:
    """Meet the other ranks before Lightning would, which then uses the same group."""
    from torch import distributed

    if environment.world_size() != ranks:
        raise InputError(
            f"{environment.world_size()} processes were started, but trainer.devices times trainer.num_nodes "
            f"is {ranks}. Set trainer.devices to the processes on a node, and trainer.num_nodes to the nodes."
            " Under srun, ask for GPUs by node and not by task, as a process must see all of its node's."
        )
    if not distributed.is_initialized():
        os.environ.update(MASTER_ADDR=environment.main_address, MASTER_PORT=str(environment.main_port))
        backend = "cpu:gloo,cuda:nccl" if accelerator == "cuda" else "gloo"
        distributed.init_process_group(backend, rank=environment.global_rank(), world_size=ranks)


def decided_by_rank_0(decide: Callable[[], Decision]) -> Decision:
    """Call `decide` on rank 0, and give every rank the result.

    The others wait for as long as that takes, which may be the whole MLM phase of another job. They have a
    group of their own for it, since the one that trains gives up after half an hour.
    """
    from torch import distributed

    group = distributed.new_group(backend="gloo", timeout=_AS_LONG_AS_IT_TAKES)
    try:
        if distributed.get_rank() > 0:
            decision = _from_rank_0(None, group)
            if isinstance(decision, ProcessError):
                raise decision
            return decision
        try:
            decision = decide()
        except Exception as error:
            _from_rank_0(ProcessError(f"Rank 0 failed: {error}"), group)
            raise
        return _from_rank_0(decision, group)
    finally:
        distributed.destroy_process_group(group)


def wait_for_rank_0() -> None:
    """Return once rank 0 has come here."""
    _from_rank_0(None)


def _from_rank_0(value: Any, group: Any = None) -> Any:
    """Give every rank the value that rank 0 has.

    It is sent to each in turn, since a process may exit straight afterwards. A collective such as a broadcast
    runs in one of Gloo's threads, which aborts the process if it frees its tensor while Python shuts down.
    """
    import torch
    from torch import distributed

    values = [value]
    cpu = torch.device("cpu")
    if distributed.get_rank() > 0:
        distributed.recv_object_list(values, src=0, group=group, device=cpu)
    else:
        for rank in range(1, distributed.get_world_size()):
            distributed.send_object_list(values, dst=rank, group=group, device=cpu)
    return values[0]
