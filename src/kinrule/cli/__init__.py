"""The command line. Its modules import the library inside their commands, so that `--help` stays quick."""

from kinrule.cli.app import main

__all__ = ["main"]
