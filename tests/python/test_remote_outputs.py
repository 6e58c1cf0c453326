"""A remote output must not replace a file that is read from a remote folder."""

from pathlib import Path

import pytest

from logitcheck import Error
from logitcheck.__main__ import _check_outputs


@pytest.mark.parametrize("name", ["a.pt", "a.PTH", "a.safetensors", "a.bin", "config.json"])
def test_a_member_of_an_input_folder_is_refused_but_a_report_is_not(name):
    Path(name).touch()
    Path("report.json").touch()
    copies = {"gs://bucket/model": "."}
    _check_outputs(["gs://bucket/model/report.json"], copies)
    with pytest.raises(Error, match="would replace an input"):
        _check_outputs([f"gs://bucket/model/{name}"], copies)
