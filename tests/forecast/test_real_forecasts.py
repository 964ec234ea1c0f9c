import pytest
import town

import crimetopics as ct


@pytest.mark.filterwarnings("ignore:no located rows in 2019-07")
@pytest.mark.filterwarnings("ignore:the locations look anonymised")
@pytest.mark.exhaustive
def test_the_topic_model_catches_nearly_as_much_as_all_past_counts(data):
    incidents = ct.read_incidents(data / "crime" / "merseyside.csv.gz", keep_columns=False)
    settings = {"model": "paper", "topics": 2, "burn_in": 300, "samples": 300, "chains": 2}
    with town.short_chains():
        scores = ct.backtest(incidents, "Public order", test_periods=1, **settings)
    caught = scores.query("coverage == 0.05").set_index("model")["hit_rate"]
    assert caught["paper"] >= 0.95 * caught["counts"]


@pytest.mark.exhaustive
def test_a_discontinued_category_names_its_successor(data):
    incidents = ct.read_incidents(data / "crime" / "city_of_london_raw_archive.zip")
    with pytest.raises(ct.InputError, match=r'--until 2013-04.*"Violence and sexual offences"'):
        ct.Forecaster("Violent crime").fit(incidents)
