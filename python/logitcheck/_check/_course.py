"""The order of a check: the probes, the engine, the original, and then the engine's weights."""

from __future__ import annotations

import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from .._dump import load_cases
from .._errors import Error
from .._native import NOTE, OBSTACLE, UNTESTED
from .._progress import progress
from .._torch_modules import attention_window, expert_count, vision_token_ids
from ..engines._session import EngineError, Facts, Session
from ..golden._generate import with_token_types
from ..golden._inputs import Inputs
from ._judge import Judge
from ._probes import IMAGE_PROBES, LONGEST_WINDOW, TEXT_PROBES, Maker, Probe, Variant
from ._reference import Reference

_FILE_PROBES = ("transparent", "exif")


@dataclass
class _Recorded:
    probe: Probe
    port: str
    precision: str
    modules: str | bool  # the reference's that the port has too
    own_inputs: Inputs | None  # where the port shows its pixels
    goldens: Sequence[str] = ()  # for each variant


def _inputs_of(port: Any, model: Any, usual: Inputs) -> Inputs:
    tokens = torch.tensor(port["tokens"]).reshape(1, -1)
    pixels = torch.tensor(port["pixel_values"].astype("float32"))
    shape = usual.tensors["pixel_values"].shape
    pixels = pixels.reshape(*[1] * (len(shape) - pixels.ndim), *pixels.shape)
    tensors = {"input_ids": tokens, "pixel_values": pixels}
    if "image_grid_thw" in port:
        tensors["image_grid_thw"] = torch.tensor(port["image_grid_thw"])
    if tokens.equal(usual.tensors["input_ids"]) and pixels.shape == shape:
        return Inputs(usual.tensors | tensors, usual.metadata)
    rows = {key: text for key, text in port.metadata.items() if key == "prefill_rows"}
    return with_token_types(model, Inputs(tensors, usual.metadata | rows))


class Course:
    def __init__(
        self, judge: Judge, reference: Reference, work: str, weights: list[str], keep: str | None
    ) -> None:
        """`weights` are those of the engine's that differ from the original's."""
        self._judge, self._reference, self._weights = judge, reference, weights
        self._work, self._keep = Path(work), keep
        self._probes: list[Probe] = []
        self._recorded: list[_Recorded] = []
        self._chosen: Sequence[str] = ()
        self._maker: Maker
        self._facts: Facts

    def plan(self, images: Sequence[str], text_only: bool, chosen: Sequence[str]) -> None:
        model, known = self._reference.outline, (*TEXT_PROBES, *IMAGE_PROBES)
        if unknown := set(chosen) - set(known):
            raise Error(f"unknown probe '{min(unknown)}'; there are {', '.join(known)}")
        takes_pictures = vision_token_ids(model) is not None
        if images and not takes_pictures:
            raise Error("pictures were given, and the model takes none")
        if takes_pictures and text_only:
            self._judge.remark(UNTESTED, "pictures, as asked")
        has_pictures = takes_pictures and not text_only
        if not has_pictures and (idle := set(chosen) & set(IMAGE_PROBES)):
            raise Error(f"the probe {min(idle)} has pictures, and this check is of text only")
        wanted, self._chosen = chosen or known, chosen
        if skipped := [x for x in (known if has_pictures else TEXT_PROBES) if x not in wanted]:
            self._judge.remark(UNTESTED, f"{', '.join(skipped)}, as asked")
        if has_pictures:
            self._judge.remark(UNTESTED, "video")
        if (attention_window(model) or 0) > LONGEST_WINDOW:
            self._judge.remark(UNTESTED, f"the sliding window, which is over {LONGEST_WINDOW}")
        self._maker = Maker(model, self._reference.options, self._work, has_pictures)
        self._probes = [probe for probe in self._maker.text_probes() if probe.name in wanted]
        if has_pictures:
            self._probes += self._maker.image_probes(wanted, images)

    def _lack(self, probe: Probe) -> str | None:
        if probe.name == "token-by-token" and not self._facts.decodes:
            return "it cannot be made to decode given tokens"
        if probe.name == "flash-attention" and not self._facts.has_flash_attention:
            return "it has no such switch"
        if probe.name in _FILE_PROBES and not self._facts.preprocesses:
            return "it reads no picture files"
        if probe.images and not self._facts.takes_images:
            return "it takes no pictures"
        return None

    def _record_probe(self, session: Session, probe: Probe) -> str | None:
        """Returns why the engine cannot run it, if so."""
        if probe.images and self._facts.decodes:
            self._maker.add_answer(probe)
        cases, stem = probe.variants[0].cases, self._work / probe.name
        inputs = self._reference.save_inputs(cases, f"{stem}.inputs.safetensors")
        path = f"{stem}.port.safetensors"
        if lack := session.record(inputs, path, probe.images, len(cases) > 1):
            return lack
        port = load_cases(path)[0]
        shared = [name for name in self._reference.modules if name in port]
        others = any(x.ndim > 1 and x.dtype.kind in "fV" for name, x in port.items() if "." in name)
        modules = "|".join(map(re.escape, shared)) or others
        own = None
        if probe.images and "pixel_values" in port:
            self._choose_by_pixels(probe, path)
            own = _inputs_of(port, self._reference.outline, probe.variants[0].cases[0])
        elif probe.images and self._facts.preprocesses:
            self._maker.add_pillow_variants(probe)
        elif probe.images:
            probe.variants[:] = [Variant(cases)]
        self._recorded.append(_Recorded(probe, path, port.metadata["precision"], modules, own))
        return None

    def _choose_by_pixels(self, probe: Probe, port: str) -> None:
        paths = [
            self._reference.save_inputs(variant.cases, f"{self._work}/variant{index}.safetensors")
            for index, variant in enumerate(probe.variants)
        ]
        probe.variants[:] = [probe.variants[self._judge.nearest(port, paths, by_pixels=True)]]

    def _record_all(self, session: Session, settings: dict[str, Any]) -> None:
        lengths = (
            x.tensors["input_ids"].numel() for p in self._probes for x in p.variants[0].cases
        )
        session.open(longest=max(lengths, default=1), **settings)
        facts = self._facts = session.facts
        self._judge.describe(facts.name, facts.version, facts.precision)
        for text in facts.untested:
            self._judge.remark(UNTESTED, text)
        if not facts.preprocesses and facts.takes_images and any(x.images for x in self._probes):
            self._judge.remark(UNTESTED, "preprocessing, since it is given the reference's pixels")
        # These do not apply to such an engine, which is worth saying only if they were asked for.
        idle = [*([] if facts.preprocesses else _FILE_PROBES)]
        idle += [] if facts.has_flash_attention else ["flash-attention"]
        self._probes = [x for x in self._probes if x.name not in idle or x.name in self._chosen]
        lacks: dict[tuple[bool, str], list[str]] = {}
        with progress(facts.name, "probes", len(self._probes)) as bar:
            for probe in self._probes:
                if lack := self._lack(probe) or self._record_probe(session, probe):
                    lacks.setdefault((bool(probe.images), lack), []).append(probe.name)
                bar.update()
        for (has_pictures, lack), names in lacks.items():
            text = f"{', '.join(names)}: {lack}"
            if has_pictures:
                self._judge.remark(OBSTACLE, f"{text}; --text-only checks the rest")
            else:
                self._judge.remark(OBSTACLE if self._chosen else UNTESTED, text)

    def record(self, session: Session, **settings: Any) -> None:
        try:
            self._record_all(session, settings)
        except EngineError as error:
            # Weights that are wrong are a verdict, and may be why it failed.
            if self._judge.weights["passed"]:
                raise
            self._judge.remark(
                UNTESTED, f"the other probes: {error.args[0].partition('; its log')[0]}"
            )

    def _judge_probe(self, recorded: _Recorded) -> None:
        probe, weights, dump = recorded.probe, self._weights, self._reference.dump
        on_weights = (
            [dump(x.cases, weights) for x in probe.variants] if weights else recorded.goldens
        )
        index = self._judge.nearest(recorded.port, on_weights, by_pixels=False)
        variant = probe.variants[index]
        cases = [recorded.own_inputs] if recorded.own_inputs else variant.cases
        paths = {"port": recorded.port, "golden": recorded.goldens[index]}
        if weights:
            paths["on_weights"] = on_weights[index]
        # The last run is the one that the port's layers are held against.
        last = "on_pixels" if recorded.own_inputs else "on_weights" if weights else "golden"
        paths[last] = dump(cases, weights, recorded.modules)
        precision = recorded.precision
        # A run in float16 meets too few near ties of a router to show what one does to later rows.
        if precision == "float16" and expert_count(self._reference.outline):
            precision = "bfloat16"
        rounding = self._facts.activation_type if self._judge.weights["quantised"] else None
        if rounding:
            coarse = "float16" if precision == "float32" else precision
            paths["quantised_floor"] = dump(cases, weights, recorded.modules, coarse, rounding)
        # Calls of other sizes may take other kernels, so only a lone call can prove to be exact.
        if precision != "float32" and (probe.is_one_call or not rounding):
            paths["floor"] = dump(cases, weights, recorded.modules, precision)
        if self._keep:
            for role, path in paths.items():
                name = f"{probe.name}.{role.replace('_', '-')}.safetensors"
                shutil.copyfile(path, Path(self._keep, name))
            for path in probe.images if probe.name in IMAGE_PROBES else ():
                shutil.copy(path, self._keep)
        if probe.images:
            paths["model_folder"] = self._reference.options.model_id
        model = self._reference.model(weights)
        self._judge.add_probe(
            model, name=probe.name, image=variant.image, reading=variant.reading, **paths
        )

    def _can_load_weights(self) -> bool:
        try:
            self._reference.model(self._weights)
        except Error as error:
            if self._judge.weights["passed"]:
                raise
            self._judge.remark(UNTESTED, f"every probe: {error.args[0]}")
            return False
        return True

    def judge(self) -> None:
        with progress("reference", "probes", 2 * len(self._recorded)) as bar:
            for each in self._recorded:
                # Where nothing else differs, this is the run that has the layers too.
                is_last = not (self._weights or each.own_inputs or each.probe.variants[1:])
                each.goldens = [
                    self._reference.dump(variant.cases, [], is_last and each.modules)
                    for variant in each.probe.variants
                ]
                bar.update()
            for each in self._recorded if self._recorded and self._can_load_weights() else ():
                self._judge_probe(each)
                bar.update()
        if self._keep:
            self._judge.remark(NOTE, f"the dumps are in {self._keep}")
        self._reference.trim_cache()
