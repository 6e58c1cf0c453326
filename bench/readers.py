"""Measures how fast the command opens a large reply and a large Polygraphy file.

Each is compared with a golden, so every number is read and judged. The peer only parses the file,
with Python's json, and for Polygraphy also decodes the base64.
"""

import base64
import io
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save_file
from timing import BUILD, describe_machine, is_quick_run, markdown_table, note, run_process

VOCAB = 151_936
PARSE = "import json, sys; document = json.load(open(sys.argv[1]))"
DECODE = f"""{PARSE}
import base64
for output in document["lst"][0][1][0]["outputs"].values():
    base64.b64decode(output["values"]["array"])
"""


def write_reply(path: Path, logits: NDArray[np.float32]) -> None:
    """As vLLM answers "prompt_logprobs": -1."""
    with path.open("w") as file:
        file.write(f'{{"prompt_token_ids":{[0] * len(logits)},"prompt_logprobs":[null')
        for row in logits[:-1]:
            values = enumerate((row - np.log(np.exp(row).sum())).tolist())
            entries = (
                f'"{i}":{{"logprob":{x},"rank":{i},"decoded_token":"abc"}}' for i, x in values
            )
            file.write(f",{{{','.join(entries)}}}")
        file.write("]}")


def write_polygraphy(path: Path, logits: NDArray[np.float32]) -> None:
    npy = io.BytesIO()
    np.save(npy, logits)
    outputs = {"logits": {"values": {"array": base64.b64encode(npy.getbuffer()).decode()}}}
    path.write_text(json.dumps({"lst": [["trt-runner-N0", [{"outputs": outputs}]]]}))


def main() -> None:
    is_quick = is_quick_run(__doc__)
    table = []
    for name, rows, write, peer in (
        ("vLLM's reply", 92, write_reply, PARSE),
        ("Polygraphy", 741, write_polygraphy, DECODE),
    ):
        note(f"Timing {name}")
        logits = 3 * np.random.default_rng(0).standard_normal(
            (3 if is_quick else rows, VOCAB), np.float32
        )
        with tempfile.TemporaryDirectory() as folder:
            golden, port = Path(folder, "golden.safetensors"), Path(folder, "port.json")
            save_file({"logits": logits}, golden)
            write(port, logits)
            ours = run_process(
                [BUILD / "logitcheck", "compare", golden, port, "--max-kl-div=1e-9"], 3
            )
            theirs = run_process([sys.executable, "-c", peer, port], 1)
            figures = [
                f"{run.seconds:.2f} s, {run.peak_bytes / 1e6:,.0f} MB" for run in (ours, theirs)
            ]
            table.append(
                [
                    f"{name}, {port.stat().st_size / 1e6:,.0f} MB",
                    *figures,
                    f"{theirs.seconds / ours.seconds:.1f}x",
                ]
            )
    print(f"Whole processes; {describe_machine()}.\n")
    print(markdown_table(["File", "logitcheck compare", "Python's json", "Speed over it"], table))


if __name__ == "__main__":
    main()
