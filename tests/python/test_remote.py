"""Remote paths against S3 and GCS emulators on loopback and a real hub model, and the hand-over
from the executable to Python."""

import json
import os
import pty
import re
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fsspec
import numpy as np
import pytest
from command import COMMAND, ROOT, refusal, report, run
from safetensors.numpy import load, save

from logitcheck import remote
from logitcheck._errors import Error

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LOGITS = np.random.default_rng(0).normal(size=(4, 50)).astype(np.float32)
GOOD, BAD = save({"logits": LOGITS}), save({"logits": -5 * LOGITS})


@pytest.fixture(scope="module", autouse=True)
def emulators(tmp_path_factory):
    """Points both clients at loopback, and keeps them from looking for real credentials."""
    from gcp_storage_emulator.server import create_server
    from moto.server import ThreadedMotoServer

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        gcs_port = probe.getsockname()[1]
    s3 = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    s3.start()
    with pytest.MonkeyPatch.context() as patch, create_server("127.0.0.1", gcs_port, True):
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        settings = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{s3.get_host_and_port()[1]}",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_EC2_METADATA_DISABLED": "true",
            "STORAGE_EMULATOR_HOST": f"http://127.0.0.1:{gcs_port}",
            "FSSPEC_GCS": json.dumps({"token": "anon", "project": "test"}),
            "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",
            "NO_GCE_CHECK": "true",
            # Otherwise each run of the command may compile the clients afresh, for seconds.
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONPYCACHEPREFIX": str(tmp_path_factory.mktemp("bytecode")),
            "no_proxy": "127.0.0.1," + os.environ.get("no_proxy", ""),
        }
        for name, value in settings.items():
            patch.setenv(name, value)
        patch.setitem(fsspec.config.conf, "gcs", json.loads(settings["FSSPEC_GCS"]))
        # The extended client would also call a control service, which has no emulator.
        assert fsspec.get_filesystem_class("gs").__name__ == "GCSFileSystem"
        yield
    s3.stop()


@pytest.fixture(autouse=True)
def own_cache_and_python(tmp_path, monkeypatch):
    monkeypatch.setenv("LOGITCHECK_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("LOGITCHECK_PYTHON", sys.executable)


class Bucket:
    def __init__(self, scheme):
        self.files = fsspec.filesystem(scheme, use_listings_cache=False)
        self.url = f"{scheme}://bucket-{time.monotonic_ns()}"
        self.files.mkdir(self.url.partition("://")[2])

    def put(self, name, content):
        self.files.pipe_file(f"{self.url}/{name}", content)
        return f"{self.url}/{name}"

    def names(self):
        return [path.rpartition("/")[2] for path in self.files.find(self.url)]


@pytest.fixture(params=["s3", "gs"])
def bucket(request):
    return Bucket(request.param)


@pytest.fixture
def s3():
    return Bucket("s3")


def script(name, body):
    Path(name).write_text(f"#!/bin/sh\n{body}\n")
    Path(name).chmod(0o755)
    return os.path.abspath(name)


def test_a_file_is_cached_until_it_changes(bucket):
    url = bucket.put("a.safetensors", GOOD)
    first = Path(remote.fetch(url))
    written = first.stat().st_mtime_ns
    assert (first.name, first.read_bytes()) == ("a.safetensors", GOOD)
    assert remote.fetch(url + ":layers/0:out") == f"{first}:layers/0:out"
    assert first.stat().st_mtime_ns == written
    bucket.put("a.safetensors", BAD)
    assert Path(remote.fetch(url)).read_bytes() == BAD
    assert not first.exists()
    bucket.files.rm_file(url)
    with pytest.raises(Error, match="no such file"):
        remote.fetch(url)


def test_a_folder_follows_its_shards(bucket):
    for name in ("a.safetensors", "b.safetensors", "config.json", "optimizer.pt", "old/c.npy"):
        bucket.put(f"model/{name}", GOOD)
    url = f"{bucket.url}/model"
    assert sorted(os.listdir(remote.fetch(url))) == [
        "a.safetensors",
        "b.safetensors",
        "config.json",
    ]
    assert os.listdir(remote.fetch_model(url)) == ["config.json"]
    bucket.files.rm_file(f"{url}/b.safetensors")
    assert sorted(os.listdir(remote.fetch(url + "/"))) == ["a.safetensors", "config.json"]


def test_an_index_may_name_shards_below_its_folder_only(s3):
    def index(shard):
        s3.put(
            "m/model.safetensors.index.json", json.dumps({"weight_map": {"logits": shard}}).encode()
        )

    s3.put("m/shards/a.safetensors", GOOD)
    index("shards/a.safetensors")
    assert report("inspect", f"{s3.url}/m")["passed"]
    index("../a.safetensors")
    with pytest.raises(Error, match="outside its folder"):
        remote.fetch(f"{s3.url}/m")


@pytest.mark.parametrize("fault", ["interrupted", "short", "replaced"])
def test_a_spoilt_download_is_never_used(s3, monkeypatch, fault):
    url = s3.put("a.safetensors", GOOD)

    def get_file(path, local, **_):
        Path(local).write_bytes(BAD if fault == "replaced" else GOOD[:100])
        if fault == "interrupted":
            raise ConnectionError("reset")
        if fault == "replaced":
            s3.put("a.safetensors", GOOD + b" ")

    with monkeypatch.context() as patch, pytest.raises(Error, match=url):
        patch.setattr(s3.files, "get_file", get_file)
        remote.fetch(url)
    assert Path(remote.fetch(url)).read_bytes().startswith(GOOD)


def test_fetches_may_run_at_once(s3):
    url = s3.put("a.safetensors", GOOD)
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: Path(remote.fetch(url)).read_bytes(), range(4))) == {GOOD}


def test_only_a_finished_output_is_uploaded(bucket):
    url = f"{bucket.url}/out.safetensors"
    with pytest.raises(ZeroDivisionError), remote.writable(url) as local:
        Path(local).write_bytes(GOOD[:10])
        raise ZeroDivisionError
    assert bucket.names() == []
    with remote.writable(url) as local:
        Path(local).write_bytes(GOOD)
    assert bucket.files.cat_file(url) == GOOD
    assert not os.path.exists(local)


@pytest.mark.parametrize(
    "url", ["s3://", "s3://bucket", "s3://bucket/folder/", "hf://a/b", "hf://a"]
)
def test_an_output_needs_a_name(url):
    with pytest.raises(Error), remote.writable(url):
        pytest.fail("the work would be lost")


def test_a_hub_output_goes_to_its_revision(monkeypatch):
    uploads = []
    monkeypatch.setattr("huggingface_hub.upload_file", lambda **call: uploads.append(call))
    with remote.writable("hf://datasets/me/goldens@refs/pr/3/a/b.npy") as local:
        Path(local).touch()
    expected = {"repo_id": "me/goldens", "repo_type": "dataset", "revision": "refs/pr/3"}
    assert uploads == [{"path_or_fileobj": local, "path_in_repo": "a/b.npy", **expected}]


@pytest.mark.parametrize(
    ("module", "location"), [("fsspec", "s3://a/b"), ("huggingface_hub", MODEL)]
)
def test_a_missing_extra_is_named(monkeypatch, module, location):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(Error, match=re.escape("logitcheck[remote]")):
        remote.fetch(location)


def test_a_hub_model_without_its_weights(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", os.path.abspath("hub"))
    folder = Path(remote.fetch_model(MODEL))
    assert (folder / "tokenizer.json").exists() and not (folder / "model.safetensors").exists()
    assert remote.fetch(f"hf://{MODEL}@main/config.json") == str(folder / "config.json")
    with pytest.raises(Error, match="no such file"):
        remote.fetch(f"hf://{MODEL}/absent.npy")

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert remote.fetch_model(MODEL) == str(folder)
    with pytest.raises(Error, match="no such local path"):
        remote.fetch_model(MODEL, weights=True)


def test_a_checkpoint_against_a_hub_id():
    copy = Path(remote.fetch(MODEL))
    assert len(report("tensors", MODEL, f"--candidate_path={copy}")["tensors"]) == 272
    assert report("inspect", f"{MODEL}:model.norm.weight")["passed"]


def test_the_command_relays_verdicts_and_uploads_reports(bucket):
    golden = bucket.put("golden.safetensors", GOOD)
    Path("good.safetensors").write_bytes(GOOD)
    assert report("compare", "--no-mask", golden + ":logits", "good.safetensors")["passed"]
    out = f"{bucket.url}/report.json"
    done = run("compare", golden, bucket.put("bad.safetensors", BAD), f"--json={out}")
    assert done.returncode == 1, done.stderr
    assert json.loads(bucket.files.cat_file(out))["passed"] is False


def test_the_command_writes_only_on_success_and_never_onto_an_input(s3):
    source, out = s3.put("in/a.safetensors", GOOD), f"{s3.url}/out.safetensors"
    refusal("convert", s3.put("in/broken.npy", b"x"), out)
    assert "replace an input" in refusal("convert", source, source)
    assert "replace an input" in refusal("convert", f"{s3.url}/in", source)
    assert s3.names() == ["a.safetensors", "broken.npy"]
    assert run("convert", source, out).returncode == 0
    np.testing.assert_array_equal(load(s3.files.cat_file(out))["logits"], LOGITS)


def test_an_inconclusive_report_replaces_an_old_pass(s3):
    out = s3.put("report.json", b'{"passed": true}')
    Path("suite.yaml").write_text("cases: [{name: a, check: none, command: ['true']}]")
    assert run("run", "suite.yaml", "--filter", "absent", "--json", out).returncode == 2
    assert json.loads(s3.files.cat_file(out))["passed"] is False


def test_a_folder_is_fetched_whatever_the_letter_case(s3):
    s3.put("in/a.safetensors", GOOD)
    s3.put("in/B.SAFETENSORS", BAD)
    assert sorted(os.listdir(remote.fetch(f"{s3.url}/in"))) == ["B.SAFETENSORS", "a.safetensors"]


def test_a_failed_upload_is_no_verdict():
    Path("a.safetensors").write_bytes(GOOD)
    done = run("inspect", "a.safetensors", "--json", "s3://absent-bucket/a.json")
    assert done.returncode == 2 and "cannot write" in done.stderr


def test_progress_shows_on_a_terminal_only(s3):
    assert run("inspect", s3.put("quiet.safetensors", GOOD)).stderr == ""
    screen, terminal = pty.openpty()
    subprocess.run(["stty", "cols", "120", "rows", "24"], stdin=terminal, check=True)
    url = s3.put("a.safetensors", GOOD)
    subprocess.run([COMMAND, "inspect", url], stderr=terminal, check=True)
    os.close(terminal)
    assert url.encode() in os.read(screen, 4096)
    os.close(screen)


def test_the_module_runs_any_command_and_the_current_folder_is_not_imported(s3):
    url = s3.put("a.safetensors", GOOD)
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "python")}
    done = run("-m", "logitcheck", "compare", url, url, program=sys.executable, env=environment)
    assert done.returncode == 0, done.stderr
    for name in ("logitcheck", "numpy", "fsspec"):
        Path(f"{name}.py").write_text("raise SystemExit('imported by accident')")
    assert report("inspect", url)["passed"]


@pytest.mark.parametrize("body", ["exit 0", "exit 1", "kill -KILL $$"])
def test_a_broken_python_gives_no_verdict(monkeypatch, body):
    monkeypatch.setenv("LOGITCHECK_PYTHON", script("python", body))
    assert "python" in refusal("compare", "s3://a/b", "s3://a/c")
    assert "python" in refusal("golden")


def test_a_missing_python_says_what_to_install(monkeypatch):
    monkeypatch.delenv("LOGITCHECK_PYTHON")
    monkeypatch.setenv("PATH", os.getcwd())
    assert "logitcheck[golden]" in refusal("golden")
    assert "logitcheck[remote]" in refusal("inspect", "s3://a/b")


def test_python_ends_with_the_command(monkeypatch):
    monkeypatch.setenv("LOGITCHECK_PYTHON", script("python", "echo started; exec sleep 60"))
    with subprocess.Popen([COMMAND, "golden"], stdout=subprocess.PIPE) as command:
        command.stdout.readline()
        command.terminate()
        command.communicate(timeout=10)  # the pipe closes only when both have gone
    assert command.returncode == -signal.SIGTERM


@pytest.fixture
def is_handed_over(monkeypatch):
    monkeypatch.setenv("LOGITCHECK_PYTHON", script("python", "echo handed over; exit 82"))
    return lambda *arguments: run(*arguments).stdout == "handed over\n"


def test_both_languages_agree_on_what_is_local(is_handed_over):
    os.mkdir("out")
    local = ["out/port", "port", "./a/b", "../b", "/a/b", "a/b/c", "a/b/", "a/b.NPY:x", "a b/c"]
    local += [f"a/b{suffix}" for suffix in remote._FILE_SUFFIXES]
    for location in local:
        assert remote.fetch(location) == remote.fetch_model(location) == location
        assert not is_handed_over("inspect", location), location
    for location in ["Qwen/Qwen2.5-0.5B", "a/b@v1", "a/b:x/y", "gs://a", "gcs://a", "hf://out/b"]:
        assert remote.is_remote(location) and is_handed_over("inspect", location), location
    assert not is_handed_over("inspect", "a.npy", "--json", "a/b")
    assert not is_handed_over("run", "suite.yaml", "--filter", "a/b")
    assert not is_handed_over("convert", "a.npy", "a/b")
    assert is_handed_over("compare", "--no-mask", "s3://a/b", "port")
    assert not is_handed_over("inspect", "s3://a/b", "--help")


def test_every_flag_that_names_a_file_takes_a_remote_one(is_handed_over):
    """This notices a flag that was given no role."""
    Path("suite.yaml").write_text("cases: [{name: a, check: none, command: ['true']}]")
    in_python = {"golden", "check", "record"}  # which fetch for themselves
    operand_counts = {"convert": 2, "diagnose": 2, "positions": 0, "selftest": 0, "demo": 0}
    for name in set(re.findall(r"^  (\w+) ", run("--help").stdout, re.MULTILINE)) - in_python:
        for flag, value in re.findall(r"^  (-[\w-]+) (\S*)", run(name, "--help").stdout, re.M):
            if flag in ("--baseline", "--history", "--logs"):
                done = run(name, "suite.yaml", flag, "s3://a/b")
                assert done.returncode == 2 and f"{flag} must be local" in done.stderr
            elif re.search("FILE|DIR|OUT|PATH|PORT|DUMP", value):
                operands = ["a"] * operand_counts.get(name, 1)
                assert is_handed_over(name, *operands, flag, "s3://a/b"), (name, flag)
