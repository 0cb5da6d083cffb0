import re

import pytest
from support.labelled_sets import write_red_set

from harmonizer_training.composites.drawn import draw_inputs
from harmonizer_training.recipes.recipe import SHIPPED, read_recipe
from harmonizer_training.recipes.running import run_recipe, stages_to_run
from sweep_core.errors import InputError
from sweep_core.inference.bundle import Bundle


def recipe_of(text, folder, **inputs):
    (folder / "recipe.toml").write_text(text)
    return read_recipe(str(folder / "recipe.toml"), folder / "run", inputs)


def pending(recipe):
    return [stage.name for stage, _ in stages_to_run(recipe)]


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_recipes_are_valid_and_end_by_measuring(name, tmp_path):
    assert read_recipe(name, tmp_path, {}).stages[-1].kind == "evaluate"


def test_the_small_recipe_runs_and_only_changed_stages_run_again(tmp_path):
    text = re.sub(r"(steps|frames_per_epoch) = \d+", r"\1 = 2", SHIPPED["small"].read_text())
    text = re.sub(r"images = .*", "images = { train = 8, val = 4, test = 4 }", text)
    recipe = recipe_of(text, tmp_path)
    run_recipe(recipe)
    assert "composites/test AP50" in Bundle.open(tmp_path / "run/detector").manifest.accuracy
    assert pending(recipe) == []

    written = (tmp_path / "run/detector/model.onnx").stat().st_mtime_ns
    run_recipe(recipe)
    assert (tmp_path / "run/detector/model.onnx").stat().st_mtime_ns == written
    assert pending(recipe_of(text.replace("steps = 2", "steps = 3"), tmp_path)) == ["detector", "evaluation"]
    (tmp_path / "run/harmonized").rename(tmp_path / "gone")
    assert pending(recipe) == ["harmonized", "detector", "evaluation"]


OWN_DATA = """
[inputs.mine]
path = "nowhere"
source = "my camera"
licence = "mine"

[stages.model]
kind = "detector"
size = "n"
sets = [{ path = "{mine}" }]
steps = 1
batch = 2
mosaic_px = 64
"""


def test_changed_data_is_trained_on_again_and_faulty_data_stops_the_run_first(tmp_path):
    root = write_red_set(tmp_path / "set")
    recipe = recipe_of(OWN_DATA, tmp_path, mine=str(root))
    run_recipe(recipe)
    assert pending(recipe) == []
    (root / "labels/train/train0.txt").write_text("")
    assert pending(recipe) == ["model"]
    (root / "labels/train/train0.txt").write_text("0 5 5 5 5")
    with pytest.raises(InputError, match="out of range"):
        pending(recipe)


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("", "", "input mine is not at nowhere: get it \\(my camera\\)"),
        ("steps", "stpes", "stage model: stpes"),
        ("{mine}", "{later}", "{later} is neither an input nor an earlier stage"),
        ('"detector"', '"detect"', "kind must be one of"),
        ("stages.model", 'stages."../model"', "pattern"),
        ('licence = "mine"', "", "licence: Field required"),
        ("= 64", "=", "not TOML"),
    ],
)
def test_a_faulty_recipe_is_refused_with_the_cause(old, new, named, tmp_path):
    with pytest.raises(InputError, match=named):
        run_recipe(recipe_of(OWN_DATA.replace(old, new), tmp_path))
    assert not (tmp_path / "run").exists()


def test_a_stage_runs_again_when_files_that_it_names_in_place_have_changed(tmp_path):
    people, grounds = draw_inputs(tmp_path / "drawn", people=2, backgrounds=2)
    stage = f"kind = 'compose'\npeople = ['{people}']\nbackgrounds = ['{grounds}']\nimages.train = 1"
    recipe = recipe_of(f"[stages.composites]\n{stage}", tmp_path)
    run_recipe(recipe)
    assert pending(recipe) == []
    (grounds / "ground_001.jpg").unlink()
    assert pending(recipe) == ["composites"]
