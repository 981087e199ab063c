import pandas as pd
import pytest


@pytest.fixture(scope="session")
def key_points(sample):
    return sample / "key_points_train.csv"


@pytest.fixture(scope="session")
def many(sample):
    """Makes so many distinct arguments for the sample's key points."""
    few = pd.read_csv(sample / "arguments_train.csv")

    def make(count):
        table = pd.concat([few] * (count // len(few) + 1), ignore_index=True)[:count]
        numbers = table.index.astype(str)
        return table.assign(arg_id="00" + numbers, argument=table["argument"] + " " + numbers)

    return make
