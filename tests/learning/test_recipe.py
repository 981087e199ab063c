import pytest

from kpa_ray.errors import KpaError
from kpa_ray.learning.recipe import BUILT_IN, load_recipe


@pytest.mark.parametrize("name", BUILT_IN)
def test_built_in_recipes_can_be_extended(write, name):
    recipe = load_recipe(write("r.yaml", f"extends: {name}\nlearning_rate: 7e-5"))
    assert recipe == load_recipe(name).model_copy(update={"learning_rate": 7e-5})


def test_another_base_does_not_inherit_the_revision(write):
    assert load_recipe(write("r.yaml", "extends: fast\nbase_model: other")).base_revision is None


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("extends: fast\nepoch: 2", "unknown field 'epoch'. Did you mean epochs"),
        ("extends: fast\nepochs: 0", "epochs is '0'"),
        ("extends: fast\nepochs: 1\nepochs: 2", "sets epochs twice"),
        ("extends: fast\nlabel_strategy: guess", "'skip', 'match', 'no-match' or 'soft'"),
        ("extends: fast\nkind: cross-encoder", "listwise_weight is for a bi-encoder"),
        ("extends: fast\ncalibrate: false", "overlap: false"),
        ("extends: fast\nloss: mse", "mse is for a cross-encoder"),
        ("extends: fast\noverlap_steps: {stemm: false}", "overlap_steps.stemm"),
        ("extends: slow", "extends 'slow'"),
        ("kind: bi-encoder", "base_model is missing"),
        ("epochs: [", "not valid YAML"),
        ("", "must hold fields"),
    ],
)
def test_bad_recipes(write, content, message):
    with pytest.raises(KpaError, match=rf"r\.yaml.*{message}"):
        load_recipe(write("r.yaml", content))


def test_an_unknown_name():
    with pytest.raises(KpaError, match=r"Unknown recipe 'slow'.*fast"):
        load_recipe("slow")
