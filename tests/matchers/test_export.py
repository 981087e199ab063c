"""An exported encoder, in the hands of other libraries."""

import numpy as np
import pytest
import torch
import transformers

import kpa_ray
from kpa_ray.corpus.pairing import Group
from kpa_ray.matchers.encoders.export import export
from kpa_ray.matchers.manifest_file import write_manifest

ARGUMENT, KEY_POINT = " CARS  aren\u2019t \ufb01t for the City\n", "Cars </s> Pollute"


@pytest.mark.parametrize(
    ("kind", "base", "regression"),
    [
        ("bi-encoder", "tiny_bert", False),
        ("bi-encoder", "tiny_roberta", False),
        ("cross-encoder", "tiny_bert", True),
        ("cross-encoder", "tiny_roberta", False),
    ],
)
def test_the_cards_code_gives_the_encoders_own_score(
    make_encoder, request, tmp_path, kind, base, regression
):
    encoder = make_encoder(kind, request.getfixturevalue(base), lora_rank=2)
    encoder.regression = regression
    (model := tmp_path / "model").mkdir()
    write_manifest(encoder.save(model), model)
    export(model, folder := tmp_path / "plain")
    code = (folder / "README.md").read_text("utf-8").split("```")[1].removeprefix("python")
    (own,) = kpa_ray.load(model).matcher.score([Group([ARGUMENT], [KEY_POINT], "Traffic")])
    names = {
        "folder": str(folder),
        "argument": ARGUMENT,
        "key_point": KEY_POINT,
        "topic": "Traffic",
    }
    exec(code, names)
    assert names["score"] == pytest.approx(own.values.item(), abs=1e-4)
    if kind == "cross-encoder":
        network = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        with torch.no_grad():
            output = network(**tokenizer(ARGUMENT, f"{KEY_POINT} (Traffic)", return_tensors="pt"))
        np.testing.assert_allclose(output.logits, own.evidence, atol=1e-4)


def test_choosing_a_member_and_replacing_an_export(gated_folder, tmp_path):
    out = tmp_path / "plain"
    for model, message in ("overlap", "no encoder"), (gated_folder, "--member: bi, cross"):
        with pytest.raises(kpa_ray.KpaError, match=message):
            export(model, out)
    assert export(gated_folder, out, "bi") == "bi-encoder"
    assert export(gated_folder, out, "cross", overwrite=True) == "cross-encoder"
    (out / "mine.txt").touch()
    with pytest.raises(kpa_ray.KpaError, match="did not write"):
        export(gated_folder, out, "bi", overwrite=True)
