"""typhoon-dashboard: create a W&B workspace for Typhoon's runs."""

import argparse

from typhoon.cli.command import plain_errors
from typhoon.errors import InputError
from typhoon.extras import require_extra


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="typhoon-dashboard", description="Create a ready W&B workspace.")
    parser.add_argument("--entity", required=True, help="your W&B user or team")
    parser.add_argument("--project", default="typhoon", help="default: typhoon")
    parser.add_argument("--experiment", help="show only the runs with this experiment.name")
    arguments = parser.parse_args(argv)

    with plain_errors():
        require_extra("wandb", "typhoon-dashboard")
    import wandb

    from typhoon.launch.wandb_workspace import workspace

    with plain_errors():
        try:
            if not wandb.login(prompt=False, verify=False):
                raise InputError(
                    "A dashboard lives on W&B's server. Run `wandb login`, and unset WANDB_MODE."
                )
            dashboard = workspace(arguments.entity, arguments.project, arguments.experiment)
            print(dashboard.save().url)
        except wandb.Error as error:
            raise InputError(f"W&B refused: {error}") from error
