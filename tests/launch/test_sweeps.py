import re
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest
from joblib.externals.loky import get_reusable_executor

from benchmarks import crashes
from tests.launch.failures import FAILING
from tests.outputs import assert_identical, records
from typhoon.config import compose
from typhoon.launch import devices, sweep_job
from typhoon.store.folder import RunFolder


@pytest.mark.slow
def test_a_sweep_runs_each_distinct_run_once_and_then_has_nothing_to_do(command, tiny, tmp_path):
    sweep = "-m", *tiny, "masker=random,typhoon", "delta=default,wide"
    assert command(*sweep, "dry_run=true")[1].endswith("0 finished, 1 skipped, 0 failed, 3 to do\n")
    assert not records(tmp_path)
    status, out, _ = command(*sweep)
    assert (status, len(records(tmp_path))) == (0, 3)
    assert out.endswith("3 finished, 1 skipped, 0 failed\n")
    assert "job 0" in out
    assert command(*sweep)[1].endswith("0 finished, 4 skipped, 0 failed\n")
    assert command(*sweep, "seed=0,1", "dry_run=true")[1].count("already done") == 3


@pytest.mark.slow
def test_failing_jobs_do_not_stop_the_rest_and_each_has_its_cause_and_log(command, tiny, tmp_path):
    status, out, _ = command("-m", *tiny, *FAILING, "seed=-1,0,2,1")
    assert status == 1
    assert out.endswith("1 finished, 0 skipped, 3 failed\n")
    assert [record["seed"] for record in records(tmp_path)] == [1]
    causes, logs = re.findall("cause: (.*)", out), re.findall("log: +(.*)", out)
    assert causes[0].startswith("seed")
    assert causes[1] == "RuntimeError: the masker broke"
    assert "SIGKILL" in causes[2]
    assert "Traceback" in Path(logs[1]).read_text()


@pytest.mark.slow
def test_a_multirun_on_two_ranks_gives_two_right_runs(command, tiny, run, tmp_path):
    assert command("-m", *tiny, "trainer=ddp", "seed=1,2")[0] == 0
    assert [(record["seed"], record["hardware"]["devices"]) for record in records(tmp_path)] == [
        (1, 2),
        (2, 2),
    ]
    second = RunFolder(next(tmp_path.glob("runs/*/*/*seed2*")))
    assert second.log.read_text().count("Run ") == 1
    assert_identical(second, run("trainer=ddp", "seed=2", f"output_root={tmp_path / 'alone'}"))


@pytest.mark.slow
def test_a_failing_rank_ends_its_run(command, tiny):
    status, _, err = command(*tiny, *FAILING, "trainer=ddp")
    assert (status, err.count("the masker broke")) == (1, 1)


def test_ddp_under_the_local_launcher_is_refused_with_the_way_out(command, tiny):
    status, out, _ = command("-m", *tiny, "trainer=ddp", "launcher=local")
    assert status == 1
    assert "launcher=serial" in out


@pytest.mark.slow
def test_the_local_launcher_divides_the_threads_and_outlives_a_killed_job(command, tiny, tmp_path):
    try:
        status, out, _ = command("-m", *tiny, *FAILING, "launcher=local", "launcher.cpu_jobs=2", "seed=1,2,3")
    finally:
        get_reusable_executor().shutdown(kill_workers=True)  # joblib would keep its workers for minutes
    assert status == 1
    assert out.endswith("2 finished, 0 skipped, 1 failed\n")
    assert [record["hardware"]["threads"] for record in records(tmp_path)] == [devices.thread_share(2)] * 2


SWEEP_THAT_NEVER_ENDS = """
import os, time, joblib
from typhoon.launch.processes import exit_with_sweep

def job():
    exit_with_sweep()
    os.write(1, f"{os.getpid()}\\n".encode())
    time.sleep(600)

joblib.Parallel(2)(joblib.delayed(job)() for _ in range(2))
"""


@pytest.mark.slow
def test_the_local_launchers_workers_end_with_their_sweep():
    sweep = subprocess.Popen([sys.executable, "-c", SWEEP_THAT_NEVER_ENDS], stdout=subprocess.PIPE)
    workers = [psutil.Process(int(sweep.stdout.readline())) for _ in range(2)]
    sweep.terminate()
    try:
        assert sweep.communicate(timeout=120)[0] == b""  # which waits for all that hold the pipe
    finally:
        for worker in workers:
            with suppress(psutil.NoSuchProcess):
                worker.kill()


def test_jobs_take_the_free_ones_of_the_visible_gpus(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3, 5")
    assert devices.local_jobs({"jobs_per_gpu": 2}, "auto") == 4
    with ExitStack() as stack:
        assert [stack.enter_context(devices.free_gpu(["3", "5"], 2, tmp_path)) for _ in range(4)] == list(
            "3535"
        )
    given = []
    monkeypatch.setattr(sweep_job, "execute", lambda job, gpu, **_: given.append(gpu))
    config = compose([*tiny, "launcher=local", "trainer.accelerator=auto"])
    with devices.free_gpu(["3", "5"], 1, tmp_path):
        sweep_job.run_member(config, tmp_path)
    sweep_job.run_member(config, tmp_path)
    assert given == ["5", "3"]


@pytest.mark.parametrize(
    ("listed", "gpus"), [("", []), ("-1", []), ("1,-1,2", ["1"]), ("GPU-ab", ["GPU-ab"])]
)
def test_cuda_visible_devices_is_read_as_cuda_reads_it(monkeypatch, listed, gpus):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", listed)
    assert devices.visible_gpus("auto") == gpus


@pytest.mark.slow
def test_a_pre_empted_submitit_job_is_requeued_and_resumes(command, tiny, run, tmp_path):
    earlier_children = set(psutil.Process().children())
    sweep_has_ended = threading.Event()

    def pre_empt():
        while not list(tmp_path.rglob("*.ckpt")):
            if sweep_has_ended.wait(0.02):
                return
        (controller,) = set(psutil.Process().children()) - earlier_children
        for number in (signal.SIGTERM, signal.SIGUSR2):  # Slurm signals every process of a job
            for process in controller.children(recursive=True):
                process.send_signal(number)

    threading.Thread(target=pre_empt).start()
    try:
        _, out, _ = command(
            "-m", *tiny, "mlm.epochs=30", "checkpoint.every_seconds=0", "launcher=submitit_local"
        )
    finally:
        sweep_has_ended.set()
    assert out.endswith("1 finished, 0 skipped, 0 failed\n")
    folder = RunFolder(next(tmp_path.rglob("result.json")).parent)
    assert "Resuming" in folder.log.read_text()
    assert_identical(folder, run("mlm.epochs=30", f"output_root={tmp_path / 'unbroken'}"))


@pytest.mark.slow
def test_a_killed_sweep_ends_with_the_results_of_an_unbroken_one(tiny, capsys):
    half_way = "--seed", "9"  # a sweep that outruns a late kill must be started all over again
    crashes.main(["--kills", "1", *half_way, *tiny, "mlm.epochs=6", "finetune.epochs=6", "seed=0,1"])
    assert "all 2 runs" in capsys.readouterr().out
