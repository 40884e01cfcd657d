"""The Hydra configs, installed as `typhoon.conf`."""
