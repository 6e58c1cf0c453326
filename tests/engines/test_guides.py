"""The guides' commands print what the guides show, and the manual's links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

from command import BUILD, ROOT
from engines import LLAMA_CPP, needs_llama_cpp

import logitcheck

GUIDES = ("first-port", "dumps", "quantised", "nightly")  # Each uses the files of those before it.


def steps_of(text):
    """Each command, and the lines that are shown after it."""
    for block in re.findall(r"^```console\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            first, *rest = step.splitlines()
            command = "\n".join([first, *(line[2:] for line in rest if line.startswith("> "))])
            yield command, [line for line in rest if not line.startswith("> ")]


def without_figures(line):
    line = re.sub(r"-?\d[\d.,]*(e[-+]?\d+)?|\((AVX|NEON|plain).*?\)", "#", line)
    return " ".join(line.split())


@needs_llama_cpp
def test_the_guides():
    os.symlink(ROOT / "examples", "examples")
    folders = [BUILD, Path(sys.executable).parent, os.environ["PATH"], LLAMA_CPP / "bin"]
    environment = os.environ | {"PATH": ":".join(map(str, folders))}
    for guide in GUIDES:
        steps = list(steps_of((ROOT / f"docs/guides/{guide}.md").read_text()))
        assert steps
        for command, shown in steps:
            done = subprocess.run(
                ["bash", "-c", command], capture_output=True, text=True, env=environment
            )
            fails = any(line.startswith("FAIL") for line in shown)
            assert done.returncode == fails, (command, done.stdout, done.stderr)
            printed = {without_figures(line) for line in done.stdout.splitlines()}
            assert {without_figures(line) for line in shown} - {"..."} <= printed, command


def test_the_port_in_the_guide_to_engines_passes(tiny):
    (code,) = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/guides/engines.md").read_text(), re.S
    )
    Path("my_port.py").write_text(code)
    assert logitcheck.check(tiny, "my_port.py", probes="short-text")


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}


def test_every_link_leads_somewhere():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*/*.md"), *ROOT.glob("examples/*/*.md")]
    broken, reached = [], set()
    for page in pages:
        for path, anchor in re.findall(r"\]\(([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = (page.parent / path).resolve() if path else page
            reached.add(target)
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append((page.name, path, anchor))
    assert broken == [] and set(ROOT.glob("docs/*/*.md")) <= reached
