import os
from pathlib import Path

import pytest
from hypothesis import settings

from kpa_ray import KpaError, bundled, load
from kpa_ray.data.labelled import read_split
from tests import tiny_models

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    """No test joins the developer's cluster, or downloads into their cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("RAY_ADDRESS", raising=False)
        patch.delenv("KPA_RAY_GPUS_PER_WORKER", raising=False)
        patch.setenv("KPA_RAY_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("KPA_RAY_ARGKP_URL", "http://127.0.0.1:9")
        # For the local S3 server. Without the last, clients ask the cloud's metadata address.
        patch.setenv("AWS_ACCESS_KEY_ID", "test")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "test")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield


@pytest.fixture(scope="session")
def public_data():
    folder = os.environ.get("KPA_RAY_TEST_DATA")
    if not folder:
        pytest.skip("needs the public data: set KPA_RAY_TEST_DATA (see docs/architecture.md)")
    return Path(folder)


@pytest.fixture(scope="session")
def sample():
    return bundled.SAMPLE


@pytest.fixture(scope="session")
def sample_train(sample):
    return read_split(sample, "train")


@pytest.fixture(scope="session")
def sample_dev(sample):
    return read_split(sample, "dev")


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    return tiny_models.write_bert(tmp_path_factory.mktemp("tiny-bert"))


@pytest.fixture(scope="session")
def tiny_roberta(tmp_path_factory):
    return tiny_models.write_roberta(tmp_path_factory.mktemp("tiny-roberta"))


@pytest.fixture
def write(tmp_path):
    def write_file(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file


@pytest.fixture(scope="session")
def wordnet():
    from kpa_ray.data import wordnet

    try:
        wordnet.require()
    except KpaError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def shared_ray():
    from kpa_ray import cluster

    # The GPU is only a number that Ray schedules by, unless the machine has a real one.
    with cluster.local_ray(num_cpus=2, num_gpus=1):
        yield


@pytest.fixture(scope="session")
def default_model():
    return load("default")
