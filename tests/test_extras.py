import tomllib
from pathlib import Path

import pytest
from hydra.errors import MissingConfigException

from typhoon import InputError, extras
from typhoon.cli import dashboard
from typhoon.config import check_launcher_is_installed


def test_each_extra_is_one_that_pip_knows_and_brings_its_modules():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    for extra, modules in extras.MODULES.items():
        assert len(project["optional-dependencies"][extra]) == len(modules)
        extras.require_extra(extra, "The tests")


@pytest.fixture
def plain_install(monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda module: None)


@pytest.mark.parametrize(("setting", "extra"), [("logger=wandb", "wandb"), ("mlm.trainable=lora", "lora")])
def test_a_run_names_its_missing_extra_before_it_writes(
    plain_install, command, tiny, tmp_path, setting, extra
):
    status, _, errors = command(*tiny, setting)
    assert status == 1 and f"[{extra}]" in errors
    assert not list(tmp_path.rglob("*seed0*"))


def test_the_dashboard_and_the_launchers_name_theirs(plain_install, capsys):
    with pytest.raises(SystemExit):
        dashboard.main(["--entity=someone"])
    assert "[wandb]" in capsys.readouterr().err
    with pytest.raises(InputError, match="launchers"):
        check_launcher_is_installed(MissingConfigException("Could not find 'hydra/launcher/joblib'"))
