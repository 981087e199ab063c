"""Short number formats stay close to fp32, and keep each argument's scores its own."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

import kpa_ray
from kpa_ray import bundled
from kpa_ray.matchers.backends import linear
from kpa_ray.matchers.backends.int8 import Int8Product
from kpa_ray.matchers.backends.linear import best_product, cpu_has_bf16, scoring_dtype
from tests import commands

CPU = torch.device("cpu")
needs_int8 = pytest.mark.skipif(scoring_dtype(CPU, True) != torch.int8, reason="needs AVX2")
needs_bf16 = pytest.mark.skipif(not cpu_has_bf16(), reason="needs bf16 instructions")


def layer_and_rows():
    """As in a transformer, a few channels and a few tokens are far larger than the rest."""
    torch.manual_seed(0)
    rows = torch.randn(400, 512)
    rows[:, 7] = 60 + 15 * rows[:, 7]
    rows[::40] *= 20
    weight = torch.randn(512, 512) / 23
    weight[:, 7] /= 20
    return weight, torch.randn(512), rows


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int8])
def test_a_torch_without_the_private_operators_still_scores(monkeypatch, dtype):
    for library in ("mkldnn", "onednn"):
        monkeypatch.setattr(torch.ops, library, object(), raising=False)
    assert largest_error(dtype) < 1e-5


def test_a_whole_model_without_them_warns_once_and_scores_as_in_fp32(
    load_in_fp32, sample_dev, monkeypatch, caplog
):
    groups = sample_dev.pairing.groups()[:1]
    (exact,) = load_in_fp32("fast").matcher.score(groups)
    for library in ("mkldnn", "onednn"):
        monkeypatch.setattr(torch.ops, library, object(), raising=False)
    linear._warn_of_fallback.cache_clear()
    (found,) = kpa_ray.load("fast", device="cpu").matcher.score(groups)
    np.testing.assert_allclose(found.values, exact.values, atol=1e-4)
    assert caplog.text.count("lacks the operators") == torch.backends.mkldnn.is_available()


def largest_error(dtype):
    weight, bias, rows = layer_and_rows()
    exact = torch.nn.functional.linear(rows[200:], weight, bias)
    found = best_product(weight, bias, rows[:200], dtype)(rows[200:])
    return float(((found - exact).norm(dim=1) / exact.norm(dim=1)).max())


@pytest.mark.parametrize(
    ("dtype", "least", "most"),
    [
        (torch.float32, 0, 1e-5),
        (torch.float16, 1e-5, 0.002),
        pytest.param(torch.bfloat16, 1e-4, 0.01, marks=needs_bf16),
        pytest.param(torch.int8, 1e-3, 0.03, marks=needs_int8),
    ],
)
def test_every_row_of_a_product_is_accurate(dtype, least, most):
    assert least <= largest_error(dtype) <= most


@pytest.mark.parametrize(
    ("features", "pays"),
    [("avx2", True), ("avx2 avx512_f", False), ("avx2 avx512_f avx512_vnni", True)],
)
def test_int8_is_kept_from_a_narrow_encoder_only_where_it_is_slower(monkeypatch, features, pays):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: dict.fromkeys(features.split(), 1))
    assert linear.int8_pays(384) == pays and linear.int8_pays(768)


@needs_int8
def test_int8_does_not_overflow_on_a_processor_without_vnni():
    code = "from tests.matchers.test_precision import *; print(largest_error(torch.int8))"
    result = commands.python("-c", code, ONEDNN_MAX_CPU_ISA="AVX2")
    assert 1e-3 < float(result.stdout) < 0.03


@needs_int8
def test_a_row_in_int8_is_the_same_whatever_is_beside_it():
    weight, bias, rows = layer_and_rows()
    product = Int8Product(weight, bias, rows)
    beside_extremes = torch.cat([rows[:3] * 1e4, torch.zeros(2, 512), rows[5:8]])
    assert torch.equal(product(beside_extremes)[5:], product(rows)[5:8])
    assert product(beside_extremes).isfinite().all()


def test_the_default_model_keeps_close_to_fp32_and_to_itself(
    default_model, load_in_fp32, sample_dev, threads
):
    groups = sample_dev.pairing.groups()
    found, exact = (m.matcher.score(groups) for m in (default_model, load_in_fp32("default")))
    changes = np.concatenate(
        [abs(a.values - b.values).ravel() for a, b in zip(found, exact, strict=True)]
    )
    assert changes.mean() < 0.005 and changes.max() < 0.08

    threads(1)
    for argument, row in zip(groups[0].arguments, found[0].values, strict=True):
        (alone,) = default_model.matcher.score([replace(groups[0], arguments=[argument])])
        np.testing.assert_allclose(alone.values[0], row, atol=1e-3)


def test_a_cross_encoder_that_decides_alone_stays_within_003_of_fp32(load_in_fp32, sample_dev):
    groups = sample_dev.pairing.groups()[:1]
    (found,) = kpa_ray.load(bundled.MODELS["default"] / "cross-encoder").matcher.score(groups)
    (exact,) = load_in_fp32("default").matcher.members["cross-encoder"].score(groups)
    np.testing.assert_allclose(found.values, exact.values, atol=0.03)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("model", ["default", "fast"])
def test_cuda_is_close_to_the_cpu(sample, tmp_path, model):
    tables = sample / "arguments_dev.csv", sample / "key_points_dev.csv"
    out = tmp_path / "cpu.csv"
    on_cpu = {"CUDA_VISIBLE_DEVICES": "", "KPA_RAY_PRECISION": "fp32"}
    commands.kpa_ray("match", *tables, "--model", model, "--out", out, **on_cpu).check_returncode()
    loaded = kpa_ray.load(model)
    assert loaded.matcher.members["bi-encoder"].network.device.type == "cuda"
    found = kpa_ray.match(*tables, loaded).pairs["score"]
    np.testing.assert_allclose(found, pd.read_csv(out)["score"], atol=0.02)


def test_an_unknown_precision_is_refused(monkeypatch):
    monkeypatch.setenv("KPA_RAY_PRECISION", "int4")
    with pytest.raises(kpa_ray.KpaError, match="auto or fp32"):
        kpa_ray.load("fast")
