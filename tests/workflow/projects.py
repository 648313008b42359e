"""Small projects, with a tiny encoder and tiny models, in which the real workflow runs."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import yaml

from cxr_curriculum.installation import PROJECT
from cxr_curriculum.plan import digests
from cxr_curriculum.runtime.schema import merged
from tests.encoder.tiny_resnet import save_tiny_resnet
from tests.workflow.warm_python import warm_python

TABLE4 = "results/tables/table4.csv"
TINY = {
    "preset": "demo",
    "encoder": {"weights": "resnet"},
    "cmcl": {
        "examples": {"min_word_count": 1},
        "model": {"width": 16},
        "training": {"epochs": 3, "batch_size": 4, "learning_rate": 0.02},
    },
    "git": {"small": {"width": 32, "layers": 1}, "text": {"max_tokens": 80}, "training": {"epochs": 2}},
    "best": {
        "styles": 4,
        "model": {"width": 16},
        "training": {"epochs": 3, "batch_size": 4, "learning_rate": 0.02},
        "writing": {"drafts": 16, "revisions": 1},
    },
}


@dataclass
class Project:
    """Holds its own copy of the code, which tests may edit."""

    folder: Path

    def take_code(self, code):
        for name in ("src", "workflow", "presets", "envs"):
            shutil.rmtree(self.folder / name, ignore_errors=True)
            shutil.copytree(code / name, self.folder / name)
        if not (outlines := self.folder / ".snakemake/outlines").exists():
            outlines.parent.mkdir(exist_ok=True)
            outlines.symlink_to(digests.OUTLINES)

    @classmethod
    def create(cls, folder, code=PROJECT, **settings):
        cls(folder).take_code(code)
        shutil.copytree(code / "profiles", folder / "profiles")
        shutil.copy(code / "Snakefile", folder)
        save_tiny_resnet(folder / "resnet")
        # Starting Java for METEOR is slow and tested elsewhere; this one fails, as if there were none.
        (folder / "bin").mkdir()
        (folder / "bin" / "java").symlink_to(shutil.which("false"))
        (folder / "config.yaml").write_text(yaml.safe_dump(merged(TINY, settings)))
        return cls(folder)

    def copy(self, folder):
        return Project(shutil.copytree(self.folder, folder / "moved", symlinks=True))

    def configure(self, **settings):
        path = self.folder / "config.yaml"
        path.write_text(yaml.safe_dump(merged(yaml.safe_load(path.read_text()), settings)))

    def edit(self, file, old, new):
        text = (self.folder / file).read_text()
        assert old in text
        (self.folder / file).write_text(text.replace(old, new, 1))

    @property
    def environment(self):
        path = os.pathsep.join([str(self.folder / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]])
        no_second_fork_server = {"CXR_PRELOAD": "0"}  # in the last release's code
        return os.environ | {"PYTHONPATH": str(self.folder / "src"), "PATH": path} | no_second_fork_server

    def start(self, *arguments):
        command = [warm_python(), "-m", "snakemake", "--cores", "2", *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(command, cwd=self.folder, env=self.environment, process_group=0, **pipes)

    def run(self, *arguments, fails=False):
        process = self.start(*arguments)
        output = process.communicate(timeout=900)[0]
        assert (process.returncode != 0) == fails, output[-6000:]
        return output

    def kill_at(self, pattern, *arguments):
        """Runs the workflow until such a file appears, and then kills it with all its jobs."""
        running = self.start(*arguments)
        while not any(self.folder.glob(pattern)):
            assert running.poll() is None, running.stdout.read()
            time.sleep(0.002)
        os.killpg(running.pid, signal.SIGKILL)
        running.communicate()

    def planned(self, *arguments):
        """The jobs that would run, as (rule, wildcards)."""
        blocks = re.findall(r"^(?:local)?rule (\w+):\n((?:    .*\n)+)", self.run("--dry-run", *arguments), re.MULTILINE)
        return [
            (
                rule.removesuffix("_locally"),
                dict(re.findall(r"(\w+)=([^,\s]+)", "".join(re.findall("wildcards: .*", body)))),
            )
            for rule, body in blocks
        ]

    def cxr(self, *arguments):
        """What the command prints with --json."""
        command = [warm_python(), Path(sys.executable).with_name("cxr"), *arguments, "--json"]
        done = subprocess.run(command, cwd=self.folder, env=self.environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def trained(self, *arguments):
        """Runs the workflow, and gives the runs that the store did not have."""
        for log in self.folder.glob("results/*/*/logs/train/*/*.log"):
            log.unlink()
        self.run(*arguments)
        logs = self.folder.glob("results/*/*/logs/train/*/*.log")
        return sorted(f"{log.parent.name}/{log.stem}" for log in logs if "Selected step" in log.read_text())

    def follow(self, page):
        """Saves a page's Python files and adds its YAML to config.yaml."""
        for name, code in re.findall(r"```python\n# (\w+\.py)\n(.*?)```", page, re.DOTALL):
            (self.folder / name).write_text(code)
        for block in re.findall(r"```yaml\n(.*?)```", page, re.DOTALL):
            self.configure(**yaml.safe_load(block))
