"""Whole commands, warm: `kinrule mine` on titanic, adult and MNIST, and all of `kinrule reproduce`."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import heading, run_command, verdict, wanted
from public_data import folder


def main():
    heading("kinrule mine and reproduce")
    tables, mnist = folder() / "tables", folder() / "mnist"
    commands = {
        "titanic": (8, ["mine", tables / "titanic-train.csv", "--target", "Survived"]),
        "adult": (30, ["mine", tables / "adult.data", "--test", tables / "adult.test"]),
        "MNIST": (120, ["mine", mnist / "train-images-idx3-ubyte.gz", "--test", mnist / "t10k-images-idx3-ubyte.gz"]),
        "reproduce": (120, ["reproduce"]),
    }
    for name, (limit, arguments) in commands.items():
        if not wanted(name):
            continue
        with tempfile.TemporaryDirectory() as out, tempfile.TemporaryFile("w+") as notes:
            command = [sys.executable, "-m", "kinrule", *arguments, "--out", out]
            seconds, peak = run_command(command, stderr=notes)
            notes.seek(0)
            if "Compiling" in notes.read():
                seconds, peak = run_command(command, stderr=subprocess.DEVNULL)
            summary = json.loads(Path(out, "summary.json").read_text())
        found = [
            f"{m['name']} {m['accuracy']:.2%}" for m in summary.get("models", []) if m["name"] == summary["recommended"]
        ]
        found += [f"SKIPPED {data_set}" for data_set in summary.get("skipped", [])]
        verdict(name, seconds, at_most=limit, unit="s", note=", ".join([f"peak {peak / 1e6:,.0f} MB", *found]))
    if wanted("first use"):
        with tempfile.TemporaryDirectory() as out:
            empty_cache = os.environ | {"NUMBA_CACHE_DIR": str(Path(out, "cache"))}
            command = [sys.executable, "-m", "kinrule", "mine", "--out", out]
            seconds, _ = run_command(command, stderr=subprocess.DEVNULL, env=empty_cache)
        verdict("first use: the digits, empty compile cache", seconds, at_most=60, unit="s")


if __name__ == "__main__":
    main()
