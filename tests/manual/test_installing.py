"""The built wheel is whole: it runs the main job from outside the checkout."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_wheel_has_every_file_and_mines_a_table(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    sources = [path for path in (ROOT / "src").rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    assert [path for path in sources if not (tmp_path / "site" / path.relative_to(ROOT / "src")).exists()] == []
    (tmp_path / "rows.csv").write_text("size,class\n" + "".join(f"{n % 17},{'ab'[n % 17 > 8]}\n" for n in range(60)))
    program = "import sys, kinrule.cli as cli; assert 'site' in cli.__file__; sys.exit(cli.main(['mine', 'rows.csv']))"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=environment, check=True)
    assert json.loads((tmp_path / "kinrule-report/summary.json").read_text())["rows"] == 60
