import os
import shutil

import pytest
import shapely
from fetched_files import ids_by_month
from police_service import AREA, MONTHS

import crimetopics as ct
from crimetopics import InputError

WEST = shapely.box(-1.2, 52.6, -1.16, 52.64)
# It is cut into the same tiles as the whole area.
HOLED = AREA - shapely.box(-1.195, 52.605, -1.185, 52.615)


@pytest.fixture
def interrupt(service, fetch):
    """Press Ctrl-C once some tiles of a month have arrived."""

    def interrupt(month, tiles, **settings):
        def sleep(seconds):
            if [done for done, _ in service.tiles()].count(month) == tiles:
                raise KeyboardInterrupt
            service.sleep(seconds)

        service.limit = 100
        with pytest.raises(KeyboardInterrupt):
            fetch(sleep=sleep, **settings)

    return interrupt


def test_a_resumed_run_repeats_no_finished_tile(service, fetch, out, interrupt):
    interrupt(MONTHS[1], 1)
    assert list(ids_by_month(out)) == MONTHS[:1]
    assert len(ct.read_incidents(out)) == len(service.ids(MONTHS[0]))
    fetch()
    assert ids_by_month(out) == {month: service.ids(month) for month in MONTHS}
    assert len(set(service.tiles())) == len(service.tiles())


def test_damaged_tiles_are_fetched_again(service, fetch, out, interrupt):
    interrupt(MONTHS[1], 1)
    assert [path.write_bytes(path.read_bytes()[:-2]) for path in out.rglob("*.answer")]
    fetch()
    assert ids_by_month(out) == {month: service.ids(month) for month in MONTHS}


def test_tiles_of_an_earlier_release_are_not_used(service, fetch, out, interrupt):
    interrupt(MONTHS[1], 1)
    service.edition = "2024-04-01"
    for record in service.crimes:
        record["id"] += 10_000
    fetch()
    assert ids_by_month(out)[MONTHS[1]] == service.ids(MONTHS[1])


@pytest.mark.parametrize(("area", "category"), [(HOLED, None), (AREA, "burglary")])
def test_tiles_of_another_subject_are_not_used(service, fetch, out, interrupt, area, category):
    interrupt(MONTHS[0], 2)
    before = len(service.tiles())
    service.limit = 10_000
    for record in service.crimes:
        record["id"] += 10_000
    fetch(area, category=category, until=MONTHS[0])
    assert len(service.tiles()) == before + 1
    assert min(ids_by_month(out)[MONTHS[0]]) > 10_000


def test_a_kill_or_a_full_disk_while_writing_leaves_no_part_of_a_month(
    service, fetch, out, tmp_path, monkeypatch
):
    def fill_up(_):
        if list(out.glob(".writing-*/*2024-02*")):
            shutil.copytree(out, tmp_path / "killed")
            raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fill_up)
        with pytest.raises(InputError, match=r"No space left.*resume"):
            fetch()
    for folder in out, tmp_path / "killed":
        assert len(ct.read_incidents(folder)) == len(service.ids(MONTHS[0]))
        fetch(folder=folder)
        assert ids_by_month(folder) == {month: service.ids(month) for month in MONTHS}
    assert not list(out.rglob(".writing-*"))


def test_later_months_keep_the_forces_first_outline(service, fetch):
    first = fetch("mid-shire", until=MONTHS[0])
    del service.neighbourhoods["N1"]
    assert set(fetch("mid-shire").incidents.values()) == set(first.incidents.values())
    first.boundary.unlink()
    with pytest.raises(InputError, match="different outline"):
        fetch("mid-shire")


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ({}, {"area": WEST}, "different outline"),
        ({}, {"area": "mid-shire"}, "different force"),
        ({"area": "mid-shire"}, {"area": "fenland"}, r"different force \(mid-shire\)"),
        ({"category": "burglary"}, {}, r"different choice of categories \(burglary\)"),
    ],
)
def test_subjects_are_not_mixed_in_a_folder(fetch, out, first, second, message):
    fetch(**first, until=MONTHS[0])
    before = sorted(out.iterdir())
    with pytest.raises(InputError, match=f"{message}.*--out"):
        fetch(**second)
    assert sorted(out.iterdir()) == before


@pytest.mark.parametrize("name", ["2024-01-mid-shire-street.csv", "2020-01/2020-01-a-street.csv"])
def test_a_download_in_the_folder_is_not_taken_for_a_fetch(fetch, out, name):
    (out / name).parent.mkdir(parents=True)
    (out / name).write_text("Month\n")
    with pytest.raises(InputError, match="not from this fetch"):
        fetch("mid-shire")


def test_fetches_of_two_areas_can_be_read_together(fetch, tmp_path):
    areas = {"west": WEST, "east": shapely.box(-1.155, 52.6, -1.12, 52.62)}
    fetched = [fetch(area, folder=tmp_path / name) for name, area in areas.items()]
    total = sum(sum(each.incidents.values()) for each in fetched)
    assert len(ct.read_incidents([each.folder for each in fetched])) == total
