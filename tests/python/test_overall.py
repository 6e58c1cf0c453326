"""The figures over all cases."""

import numpy as np
import pytest
from command import report, run
from logits import log_softmax, make_pair, reference_kl

import logitcheck


def save_cases(path, cases, tokens):
    logitcheck.save(path, [{"logits": x, "tokens": t} for x, t in zip(cases, tokens, strict=True)])
    return path


def test_the_figures_are_numpys_and_lead_the_reports(tmp_path):
    pairs = [make_pair(rows=5 + 3 * i, vocab=60, noise=0.01 * (1 + i % 5)) for i in range(12)]
    tokens = [np.arange(len(golden)) for golden, _ in pairs]
    sides = [
        save_cases(f"{i}.safetensors", side, tokens)
        for i, side in enumerate(zip(*pairs, strict=True))
    ]
    kls = [reference_kl(*pair) for pair in pairs]
    every = np.concatenate(kls)
    lost = [np.diagonal(log_softmax(a) - log_softmax(b), 1)[: len(a) - 1] for a, b in pairs]
    agree = np.concatenate([a.argmax(1) == b.argmax(1) for a, b in pairs])

    overall = report("compare", *sides)["overall"]
    assert (overall["prompts"], overall["rows"]) == (12, len(every))
    found = [overall["kl"][key] for key in ("mean", "p50", "p90", "p99", "p999", "max")]
    assert found == pytest.approx(
        [every.mean(), *np.percentile(every, [50, 90, 99, 99.9, 100])], 1e-3
    )
    assert overall["top1_agreement"] == pytest.approx(100 * agree.mean())
    assert overall["perplexity_ratio"] == pytest.approx(np.exp(np.concatenate(lost).mean()), 1e-5)
    assert overall["worst_cases"] == np.argsort([-kl.mean() for kl in kls])[:8].tolist()
    lines = run("compare", *sides, "--html", "page.html").stdout.splitlines()
    assert "95% interval" in lines[2] and lines[2] in (tmp_path / "page.html").read_text()


def test_one_prompt_has_no_interval():
    assert logitcheck.compare(*make_pair()).report["overall"]["kl"]["interval"] is None


@pytest.mark.parametrize(("prompts", "spread"), [(30, 0.5), (100, 1.0)])
def test_the_interval_covers_the_true_mean(prompts, spread):
    """Each prompt has a lognormal level, which its rows share. A row of two columns whose golden
    is even has KL = log cosh(gap / 2), so any KL can be planted."""
    random, trials, covered = np.random.default_rng(5), 1500, 0
    truth = 1e-3 * np.exp(spread**2 / 2)
    for _ in range(trials):
        kl = random.lognormal(np.log(1e-3), spread, (prompts, 1))
        kl = kl * random.exponential(1, (prompts, 6))
        port = np.stack([2 * np.arccosh(np.exp(kl)), 0 * kl], -1).astype(np.float32)
        result = logitcheck.compare(0 * port, port, max_kl_div=1e-9, top_k=0, threads=1)
        low, high = result.report["overall"]["kl"]["interval"]
        covered += low <= truth <= high
    assert 0.93 <= covered / trials <= 0.97
