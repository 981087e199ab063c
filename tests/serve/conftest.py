import pytest

from kpa_ray.matchers.manifest import write_manifest


@pytest.fixture(scope="session")
def gated_folder(gated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "tiny"
    folder.mkdir()
    write_manifest(gated.save(folder).model_copy(update={"threshold": 0.2}), folder)
    return folder
