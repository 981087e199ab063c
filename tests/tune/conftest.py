import pytest
import yaml

from tests.tiny_models import recipe


@pytest.fixture(scope="session")
def write_search(tiny_bert, tmp_path_factory):
    def write(changes=None, **fields):
        settings = recipe(tiny_bert, batch_size=16).model_dump() | (changes or {})
        path = tmp_path_factory.mktemp("config") / "search.yaml"
        path.write_text(
            yaml.safe_dump({"recipe": settings, "data": "sample"} | fields, sort_keys=False)
        )
        return path

    return write
