import gc
import os

# Before any library reads them.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.update(WANDB_MODE="offline", WANDB_ERROR_REPORTING="false", TOKENIZERS_PARALLELISM="false")

import pytest


def pytest_collection_finish():
    gc.freeze()  # or every full collection walks all that torch and transformers imported


@pytest.fixture(scope="session", autouse=True)
def config_files_are_parsed_once():
    from omegaconf import OmegaConf

    from tests.composing import load_each_text_once

    OmegaConf.load = staticmethod(load_each_text_once)


@pytest.fixture(scope="session")
def backbone_folder(tmp_path_factory):
    from tests.tiny import save_backbone

    return save_backbone(tmp_path_factory.mktemp("models") / "tiny")


@pytest.fixture(scope="session")
def data_folder(tmp_path_factory):
    from tests.tiny import save_task

    return save_task(tmp_path_factory.mktemp("data"))


@pytest.fixture
def tiny(backbone_folder, data_folder, tmp_path):
    """The arguments of a run that takes about a second: 5 steps an epoch, 2 epochs a phase."""
    return [
        "task=custom",
        f"task.data_dir={data_folder}",
        "task.max_length=32",
        f"backbone.path={backbone_folder}",
        f"output_root={tmp_path / 'runs'}",
        "mlm.epochs=2",
        "mlm.batch_size=8",
        "mlm.learning_rate=0.01",
        "finetune.epochs=2",
        "finetune.batch_size=8",
        "finetune.learning_rate=0.01",
        "trainer.accelerator=cpu",
        "trainer.log_every_n_steps=2",
        "trainer.enable_progress_bar=false",
    ]


@pytest.fixture
def run(tiny):
    """Trains in this process, and returns the run's folder."""
    from tests.composing import compose
    from typhoon.cli.command import print_messages
    from typhoon.launch.execute import execute
    from typhoon.launch.job import plan

    print_messages()

    def run(*overrides):
        job = plan(compose([*tiny, *overrides]))
        execute(job)
        return job.folder

    return run


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs typhoon-train in this process. Returns its exit status, output and errors."""
    from typhoon.cli.train import main

    def command(*arguments):
        monkeypatch.setattr("sys.argv", ["typhoon-train", *arguments])
        capsys.readouterr()
        try:
            main()
            status = 0
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return command
