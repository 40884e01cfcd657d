"""The arguments of every benchmark that measures kept models."""

import argparse
from pathlib import Path


def parser_of(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data_root", type=Path)
    parser.add_argument("records", type=Path)
    parser.add_argument("--models", type=Path, required=True, help="the --keep of benchmarks.auto.timed")
    return parser
