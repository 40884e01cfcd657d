import os
import socket
import subprocess
import sys
import time
from datetime import timedelta
from pathlib import Path

import pandas as pd
import pytest
import torch

from typhoon import compose_spec
from typhoon.errors import InputError, ProcessError
from typhoon.launch.execute import execute
from typhoon.launch.job import plan
from typhoon.launch.processes import run_in_processes
from typhoon.store.folder import RunFolder

TRAIN = Path(__file__).parents[2] / "train.py"
RANK_THAT_EXITS = Path(__file__).with_name("rank_that_exits.py")
TIMEOUT_SECONDS = 2  # in place of PyTorch's half hour


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def rendezvous(ranks):
    """Return the variables by which so many ranks on this machine find each other."""
    return {
        "WORLD_SIZE": str(ranks),
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(free_port()),
        "GLOO_SOCKET_IFNAME": "lo",
    }


@pytest.mark.slow
def test_two_nodes_under_torchrun_equal_one_process(tiny, run, tmp_path):
    same = "masker=typhoon", "mlm.dropout=0", "finetune.dropout=0"
    cluster = "--nnodes=2", "--master-addr=127.0.0.1", f"--master-port={free_port()}"
    arguments = TRAIN, *tiny, *same, "trainer.num_nodes=2", f"output_root={tmp_path / 'nodes'}"
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    nodes = []
    for node in (0, 1):
        command = [sys.executable, "-m", "torch.distributed.run", *cluster, f"--node-rank={node}", *arguments]
        nodes.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment))
    printed = [node.communicate(timeout=600)[0] for node in nodes]
    assert [node.returncode for node in nodes] == [0, 0]
    assert ["macro_f1" in each for each in printed] == [True, False]

    alone = run(*same)
    (record,) = tmp_path.glob("nodes/*/*/*/result.json")
    spread = RunFolder(record.parent)
    assert (spread.path.name, spread.read().hardware["devices"]) == (alone.path.name, 2)
    for phase in ("mlm", "finetune"):
        found = [point["loss"] for point in spread.read_record()[phase]["curve"]]
        expected = [point["loss"] for point in alone.read_record()[phase]["curve"]]
        assert found == pytest.approx(expected, rel=1e-3)
    rates = [pd.read_csv(folder.token_rates) for folder in (spread, alone)]
    pd.testing.assert_frame_equal(*rates, rtol=1e-2, atol=1e-6)


def on_two_ranks(function, *arguments):
    """Call a function in two processes that have torchrun's variables, and start at once."""
    shared = rendezvous(2) | {"TORCHELASTIC_RUN_ID": "test", "LOCAL_WORLD_SIZE": "2", "GROUP_RANK": "0"}
    variables = [shared | {"RANK": rank, "LOCAL_RANK": rank} for rank in "01"]
    return run_in_processes(function, arguments, variables)


def execute_after_another_job(job):
    """Rank 0 waits for the MLM phase for longer than the ranks wait for each other in training."""
    from torch.distributed.distributed_c10d import _set_pg_timeout

    from typhoon.launch import claims

    claiming = claims.claiming

    def slow_claiming(artefacts):
        time.sleep(2 * TIMEOUT_SECONDS)
        return claiming(artefacts)

    def stop_being_impatient(*arguments):
        _set_pg_timeout(timedelta(minutes=10))
        train(*arguments)

    module = sys.modules[execute.__module__]
    train = module._train_as_rank
    module._train_as_rank = stop_being_impatient
    claims.claiming = slow_claiming
    torch.distributed.init_process_group("gloo")
    _set_pg_timeout(timedelta(seconds=TIMEOUT_SECONDS))
    torch.distributed.distributed_c10d.default_pg_timeout = timedelta(seconds=TIMEOUT_SECONDS)
    assert execute(job)
    assert job.folder.is_finished()


@pytest.mark.slow
def test_the_other_ranks_wait_for_as_long_as_rank_0_does(tiny):
    job = plan(compose_spec([*tiny, "trainer.devices=2", "finetune.epochs=0"]))
    on_two_ranks(execute_after_another_job, job)
    assert job.folder.read().hardware["devices"] == 2


def execute_and_fail(job, ended):
    rank = int(os.environ["RANK"])
    with pytest.raises(ProcessError if rank else InputError, match=r"store\.rerun"):
        execute(job)
    # Rank 0 lives on, as in a script that catches the error, so only its word can end the other's wait.
    if rank:
        ended.touch()
    while not ended.exists():
        time.sleep(0.05)


@pytest.mark.slow
def test_they_stop_waiting_if_rank_0_fails(tiny, tmp_path):
    job = plan(compose_spec([*tiny, "trainer.devices=2", "finetune.epochs=0", "store.rerun=evaluate"]))
    on_two_ranks(execute_and_fail, job, tmp_path / "ended")
    assert not job.folder.path.exists()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="It needs Linux's scheduler.")
def test_ranks_on_a_busy_machine_exit_without_aborting():
    shared = os.environ | rendezvous(3)
    command = [sys.executable, RANK_THAT_EXITS]
    ranks = [subprocess.Popen(command, env=shared | {"RANK": rank}) for rank in "012"]
    assert [rank.wait(timeout=600) for rank in ranks] == [0, 0, 0]


def test_several_nodes_need_someone_to_start_their_processes(command, tiny):
    status, _, errors = command(*tiny, "trainer.num_nodes=2")
    assert (status, "torchrun" in errors) == (1, True)
