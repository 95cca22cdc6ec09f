import numpy as np
import pytest
from numpy.testing import assert_allclose

from gkx.compose import CONF, compose
from gkx.config import Config
from gkx.months import month_text


@pytest.mark.parametrize("experiment", sorted(p.stem for p in (CONF / "experiment").iterdir()))
@pytest.mark.parametrize("source", sorted(p.stem for p in (CONF / "data").iterdir()))
def test_every_configuration_composes_and_survives_json(experiment, source):
    config = compose([f"experiment={experiment}", f"data={source}"])
    assert (config.experiment, config.data.source) == (experiment, source)
    assert Config.of(config.plain()) == config


def test_the_defaults_are_the_papers_specification():
    config = compose()
    split, model = config.split, config.model
    assert month_text(split.period.start) == "1957-03"
    assert (split.first_test_year, split.validation_years, len(config.models)) == (1987, 12, 14)
    assert model["pcr"].components == tuple(range(101))
    assert_allclose(model["glm"].penalty, np.logspace(-4, -1, 16), rtol=1e-11)
    assert (model["rf"].trees, model["rf"].features) == (300, (3, 5, 10, 20, 30, 50))
    assert (model["gbrt"].trees, model["gbrt"].learning_rate) == (1000, (0.01, 0.1))
    assert (model["nn5"].widths, model["nn5"].seeds) == ((32, 16, 8, 4, 2), 10)


@pytest.mark.parametrize("path", ["year=2020/données (1), x.csv", "C:\\a b\\${x}.csv", "2020"])
def test_paths_are_taken_as_typed(path):
    config = compose([f"data.returns={path}", f"out='{path}'"])
    assert config.data.returns == config.out == path


def test_one_value_stands_for_a_grid_of_one_and_changes_one_model():
    config = compose(["experiment=quick", "model.nn3.l1=1e-3", "models=rf"])
    assert (config.model["nn3"].l1, config.models) == ((0.001,), ("rf",))
    assert config.model["nn2"].l1 == (1e-4, 1e-3)


@pytest.mark.parametrize("start", ["1960", "196001", "1960-01", "1960-01-31"])
def test_spellings_of_the_start(start):
    assert month_text(compose([f"split.start={start}"]).split.period.start) == "1960-01"
