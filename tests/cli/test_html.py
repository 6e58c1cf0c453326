"""The page of --html, as a file and as headless Chromium builds and draws it."""

import base64
import io
import json
import os
import shutil
import subprocess
import threading
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from command import refusal, run
from images import write_image, written
from logits import log_softmax, make_pair, record, save, save_lines
from PIL import Image

SIDES = ("golden.safetensors", "port.safetensors")
PAGE = Path("page.html")
START, END, IMAGE, VIDEO = 151652, 151653, 151655, 151656
MARKUP = "</code></title><script>document.title='ran'</script><img src=x onerror=\"y\">&amp;"
MAGENTA = [255, 0, 255]

needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is missing")


def page_of(*arguments, exit_code=1):
    """The page is also well-formed XML, which a browser would not tell."""
    done = run(*arguments, "--html", PAGE)
    assert done.returncode == exit_code, done.stdout + done.stderr
    return ElementTree.fromstring(PAGE.read_bytes())


def section(page, name):
    return page.find(f".//section[@id='{name}']")


def words(element):
    return "".join(element.itertext())


def pictures(element):
    found = []
    for image in element.iterfind(".//figure//img"):
        data = base64.b64decode(image.get("src").removeprefix("data:image/png;base64,"))
        found.append(np.array(Image.open(io.BytesIO(data))).astype(int))
    return found


def brightest(picture):
    return np.unravel_index(picture.sum(-1).argmax(), picture.shape[:2])


def bars(page, style):
    return [words(bar) for bar in section(page, "kl").iterfind(f".//rect[@class='{style}']")]


def chromium(*flags):
    quiet = ["--disable-background-networking", "--disable-component-update", "--no-first-run"]
    offline = ["--disable-sync", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"]
    # The sandbox cannot start as root or in most containers.
    plain = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage"]
    profile = f"--user-data-dir={Path('profile').resolve()}"
    command = ["chromium", *quiet, *offline, *plain, profile, *flags, PAGE.resolve().as_uri()]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout


def screenshot(*flags):
    chromium(f"--screenshot={Path('shot.png').resolve()}", "--window-size=1000,1400", *flags)
    return np.array(Image.open("shot.png").convert("RGB")).astype(int)


def patches(frames):
    """Qwen3-VL's pixel_values and grid, from 8-bit frames of [T, H, W, 3]."""
    t, h, w = len(frames) // 2, frames.shape[1] // 16, frames.shape[2] // 16
    values = (frames.astype(np.float32) / 127.5 - 1).reshape(t, 2, h // 2, 2, 16, w // 2, 2, 16, 3)
    return values.transpose(0, 2, 5, 3, 6, 8, 1, 4, 7).reshape(-1, 1536), np.array([[t, h, w]])


def ramps(height=64, width=96, frames=2):
    y, x = np.mgrid[:height, :width]
    picture = np.dstack([x * 255 // width, y * 255 // height, 0 * x + 40]).astype(np.float32)
    return np.stack([picture] * frames)


def write_visual(golden_frames, port_frames, spike_row=2, is_video=False):
    names = ("pixel_values_videos", "video_grid_thw")
    names = names if is_video else ("pixel_values", "image_grid_thw")
    t, h, w = patches(golden_frames)[1][0]
    group = [START, *[VIDEO if is_video else IMAGE] * (h * w // 4), END]
    tokens = np.array([1, *group] * t + [2, 3])
    logits = make_pair(rows=len(tokens), vocab=32)
    logits[1][[spike_row, -1]] *= -1
    for path, rows, frames in zip(SIDES, logits, (golden_frames, port_frames), strict=True):
        save(path, rows, tokens=tokens, **dict(zip(names, patches(frames), strict=True)))
    return SIDES


def write_text(golden, port):
    return save(SIDES[0], golden), save(SIDES[1], port)


@pytest.mark.parametrize("noise", [0, 0.01])
def test_a_passing_page_has_the_gate_and_the_tables(noise):
    page = page_of("compare", *write_text(*make_pair(noise=noise)), exit_code=0)
    assert words(page.find(".//h1")).startswith("PASS")
    assert "gate 0.1" in words(section(page, "kl"))
    assert len(bars(page, "data")) == 9
    assert len(section(page, "worst-rows").findall(".//tr")) == 6
    assert section(page, "top-k") is not None
    assert section(page, "pixels") is None


def test_a_long_prompt_keeps_its_one_spike_and_its_one_nan():
    golden, port = make_pair(rows=32768, vocab=16)
    port[20001] *= -1
    port[777, 3] = np.nan
    page = page_of("compare", *write_text(golden, port))
    assert [bar.split(":")[0] for bar in bars(page, "fail")] == ["row 20001"]
    assert [bar.split(":")[0] for bar in bars(page, "fault")] == ["row 777"]
    assert PAGE.stat().st_size < 100_000


def test_a_lower_bound_is_inconclusive():
    golden, port = make_pair(rows=3)
    tokens = [1, 2, 3]
    listed = [
        {str(i): {"logprob": float(row[i])} for i in [token, *np.argsort(-row)[:5]]}
        for row, token in zip(log_softmax(port), tokens[1:], strict=False)
    ]
    save(SIDES[0], golden, tokens=np.array(tokens))
    save_lines("reply.json", {"prompt_logprobs": [None, *listed], "prompt_token_ids": tokens})
    page = page_of("compare", SIDES[0], "reply.json", exit_code=2)
    assert words(page.find(".//h1")).startswith("INCONCLUSIVE")
    assert "can prove the port wrong, but not right" in words(section(page, "verdict"))


def test_the_worst_of_several_cases_is_shown():
    golden, port = make_pair()
    save_lines("golden.jsonl", *[record(golden, prompt=f"prompt {i}") for i in range(3)])
    save_lines("port.jsonl", record(port), record(-port), record(port))
    page = page_of("compare", "golden.jsonl", "port.jsonl")
    assert "1 of 3 cases failed" in words(page.find(".//h1"))
    assert "prompt 1" in words(section(page, "verdict"))
    badges = section(page, "cases").iterfind(".//span")
    assert [badge.text for badge in badges] == ["FAIL", "PASS", "PASS"]


def test_pixels_are_drawn_with_their_difference_and_kl_lies_on_its_token():
    golden, port = ramps(), ramps()
    port[:, 10, 70, 2] += 100
    page = page_of("compare", *write_visual(golden, port, spike_row=2 + 5))
    drawn = pictures(section(page, "pixels"))
    assert np.array_equal(drawn[0], golden[0]) and np.array_equal(drawn[1], port[0])
    assert brightest(drawn[2]) == (10, 70)
    assert "up to 100 of 255" in words(section(page, "pixels"))
    heat = pictures(section(page, "kl-maps"))[1]
    assert heat.shape[:2] == (2, 3) and brightest(heat) == (1, 2)
    assert len(bars(page, "band")) == 1


@pytest.mark.parametrize(
    ("model", "placeholder", "side"), [("internvl3", 151667, 16), ("smolvlm", 49190, 8)]
)
def test_kl_lies_on_its_token_in_a_tile(model, placeholder, side):
    image = write_image("wide.png", ramps(40, 160)[0].astype(np.uint8))
    inputs = written("preprocess", image, f"--model={model}", f"--tokens=1,{placeholder},2")
    tokens = inputs["tokens"].ravel()
    logits = make_pair(rows=len(tokens), vocab=32)
    logits[1][[np.flatnonzero(tokens == placeholder)[side * side + 2 * side + 5], -1]] *= -1
    for path, rows in zip(SIDES, logits, strict=True):
        save(path, rows, tokens=tokens, pixel_values=inputs["pixel_values"])
    maps = pictures(section(page_of("compare", *SIDES, f"--model={model}"), "kl-maps"))
    hottest = max(maps[1::2], key=lambda heat: heat.sum(-1).max())
    assert hottest.shape[:2] == (side, side) and brightest(hottest) == (2, 5)


def test_a_large_image_is_scaled_down_without_losing_one_bad_pixel():
    golden, port = ramps(992, 1504), ramps(992, 1504)
    port[1, 991, 1503, 0] = np.inf
    drawn = pictures(section(page_of("compare", *write_visual(golden, port)), "pixels"))
    assert max(drawn[0].shape) <= 320
    assert drawn[1][-1, -1].tolist() == drawn[2][-1, -1].tolist() == MAGENTA
    assert PAGE.stat().st_size < 300_000


def test_a_long_video_shows_its_worst_frames():
    golden, port = ramps(frames=80), ramps(frames=80)
    port[37] = 0
    sides = write_visual(golden, port, spike_row=9 * 23 + 2, is_video=True)
    page = page_of("compare", *sides)
    assert len(pictures(section(page, "video-pixels"))) == 12
    assert "frame 37" in words(section(page, "video-pixels"))
    assert "frame 46" in words(section(page, "video-kl-maps"))


def test_pictures_of_two_sizes_have_no_difference():
    page = page_of("compare", *write_visual(ramps(), ramps(96, 64)))
    assert [each.shape[:2] for each in pictures(section(page, "pixels"))] == [(64, 96), (96, 64)]


def test_a_named_pipe_is_not_opened_again():
    golden, port = make_pair()
    save(SIDES[0], golden)
    os.mkfifo("pipe")
    threading.Thread(target=save_lines, args=("pipe", record(port)), daemon=True).start()
    page_of("compare", SIDES[0], "pipe", exit_code=0)


def test_the_hint_under_a_failure_does_not_open_a_pipe_again():
    golden, port = make_pair(noise=2)
    save(SIDES[0], golden)
    os.mkfifo("pipe")
    threading.Thread(target=save_lines, args=("pipe", record(port)), daemon=True).start()
    page_of("compare", SIDES[0], "pipe:logits")


def test_the_page_does_not_replace_an_input():
    refusal("compare", *write_text(*make_pair()), "--html", SIDES[0])


def test_a_diagnosis_names_its_stage_and_cause():
    golden, _ = make_pair()
    page = page_of("diagnose", *write_text(golden, 4 * golden))
    assert "logits" in words(page.find(".//h1"))
    assert "What to change" in words(section(page, "verdict"))
    assert bars(page, "fail")


def test_a_diagnosis_shows_the_pixels():
    page = page_of("diagnose", *write_visual(ramps(), ramps()[..., ::-1]))
    assert len(pictures(section(page, "pixels"))) == 3


def write_layers(name):
    golden, port = make_pair(noise=0)
    hidden = np.random.default_rng(0).standard_normal((9, 64)).astype(np.float32)
    save(SIDES[0], golden, **{"layers.0": hidden, name: hidden})
    save(SIDES[1], port, **{"layers.0": hidden, name: hidden[::-1]})
    return SIDES


def test_tensor_names_stay_text():
    page = page_of("diagnose", *write_layers(f"layers.1.{MARKUP}"))
    assert MARKUP in words(section(page, "steps"))
    assert page.find(".//script") is None


def write_markup():
    golden, port = make_pair(vocab=4)
    vocabulary = {"<b>": 0, "ÿ": 1, "Ā": 2, "&lt;": 3}  # bytes ff and 00, as BPE spells them
    model = {"type": "BPE", "vocab": vocabulary, "merges": []}
    tokenizer = {"model": model, "decoder": {"type": "ByteLevel"}}
    Path("tokenizer.json").write_text(json.dumps(tokenizer))
    save_lines("golden.jsonl", record(golden, prompt=MARKUP + "\x1b\u202e\uffff"))
    port_path = save("<i>'port'.safetensors", port)
    return "compare", "golden.jsonl", port_path, "--tokenizer", "tokenizer.json"


def test_prompts_paths_and_tokens_stay_text():
    page = page_of(*write_markup(), exit_code=0)
    assert MARKUP + r"\x1b\u202e\uffff" in words(section(page, "verdict"))
    assert "<i>'port'" in words(section(page, "verdict"))
    tokens = {code.text for code in section(page, "top-k").iter("code")}
    assert tokens == {"<b>", r"\xff", r"\x00", "&lt;"}


@needs_chromium
def test_chromium_builds_no_element_from_text():
    page_of(*write_markup(), exit_code=0)
    document = chromium("--dump-dom")
    assert "<title>PASS: logitcheck compare</title>" in document
    assert "&lt;script&gt;" in document
    assert not any(tag in document for tag in ("<script", "<img", "<b>", "<i>"))


@needs_chromium
def test_chromium_would_not_run_a_script_in_the_page():
    page_of("compare", *write_text(*make_pair()), exit_code=0)
    script = "<script>document.title='ran'</script>"
    PAGE.write_text(PAGE.read_text().replace("</main>", f"</main>{script}"))
    assert "<title>PASS" in chromium("--dump-dom")


@needs_chromium
def test_chromium_draws_pictures_and_bars_in_light_and_dark():
    green = np.full_like(ramps(), [0, 255, 0])
    page_of("compare", *write_visual(green, green))
    light, dark = screenshot(), screenshot("--blink-settings=preferredColorScheme=0")
    assert np.median(light) > 200 and np.median(dark) < 60
    for shot, failing in ((light, [0xCF, 0x22, 0x2E]), (dark, [0xFF, 0x7B, 0x72])):
        assert (shot == [0, 255, 0]).all(-1).sum() > 50_000
        assert (shot == failing).all(-1).sum() > 2_000
