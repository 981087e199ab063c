import pandas as pd
import pytest

import kpa_ray

ANSWERS = [
    ("a1", "Traffic is terrible. Rents are high. Traffic, again, is terrible!", "north", "ann"),
    ("a2", "Traffic is terrible", "north", "ann"),
    ("a3", "Traffic is terrible", "south", "bob"),
    ("a4", "(1) more parks (2) buses are late", "south", "cy"),
    ("a5", "I collect stamps", "south", ""),
    ("a6", "n/a", "north", "dee"),
    ("a7", "", "north", "dee"),
]
KEY_POINTS = {"traffic": "Terrible traffic", "rent": "High rents", "bus": "Late buses"}


@pytest.fixture
def answers():
    return pd.DataFrame(ANSWERS, columns=["id", "text", "area", "who"])


@pytest.fixture
def key_points():
    return pd.DataFrame(KEY_POINTS.items(), columns=["key_point_id", "key_point"])


@pytest.fixture
def summarize(answers, key_points):
    def run(arguments=answers, given=key_points, **options):
        return kpa_ray.summarize(arguments, given, options.pop("model", "overlap"), **options)

    return run


@pytest.fixture(scope="session")
def fast_model(load_in_fp32):
    return load_in_fp32("fast")
