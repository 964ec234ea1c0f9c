import json
import os
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import distributed
import pandas as pd
import psutil
import pytest
import saboteur
from threadpoolctl import threadpool_limits

import crimetopics as ct
from crimetopics.batch import batch, cluster, dispatch
from crimetopics.batch.batch import run_batch
from crimetopics.batch.tasks import attempt

SHARED = """
[defaults]
input = "north.csv"
model = "counts"
cells = "grid"
cell-size = 500
coverage = 0.1
"""


@pytest.fixture(scope="module")
def client():
    """A real scheduler and two worker processes, on loopback. A killed worker is replaced."""
    with cluster.local_cluster(2) as started:
        yield started.client


@pytest.fixture
def address(client):
    client.wait_for_workers(2, timeout=120)
    return client.scheduler.address


def jobs(files, text):
    (path := files / "jobs.toml").write_text(SHARED + text)
    return path


def statuses(table):
    return dict(zip(table["job"], table["status"], strict=True))


def test_the_local_cluster_listens_on_loopback_alone(client, address):
    pids = [os.getpid(), *client.run(os.getpid).values()]
    sockets = [one for pid in pids for one in psutil.Process(pid).net_connections()]
    assert {one.laddr.ip for one in sockets if one.status == "LISTEN"} == {"127.0.0.1"}
    assert list(client.nthreads().values()) == [1, 1]


def test_a_batch_fans_out_survives_a_failure_and_redoes_only_what_changed(run, files, address):
    rows = pd.read_csv(files / "north.csv")
    pd.concat([rows, rows.query("time < '2022-04'").assign(category="Ended")]).to_csv(
        files / "north.csv", index=False
    )
    wrong = '[[job]]\nname = "=wrong"\ncategory = "Burglery"\n'
    backtest = '[[job]]\nkind = "backtest"\ninput = "south.csv"\ntest-periods = 2\n'
    text = '[[job]]\neach-category = "*"\n' + wrong + backtest
    out = files / "out"
    command = "batch", jobs(files, text), "--out", out, "--scheduler", address
    code, printed, progress = run(*command)
    table = pd.read_csv(out / "batch.csv", index_col="job")
    assert code == 1
    assert list(table["status"].items()) == [
        *(("north-burglary", "done"), ("north-theft", "done")),
        *(("wrong", "failed"), ("south-backtest", "done")),
    ]
    assert 'Did you mean "Burglary"?' in table.loc["wrong", "error"]
    assert "4 jobs: 3 done, 0 up to date, 1 failed." in printed
    assert "[4/4]" in progress

    forecaster = ct.Forecaster("Theft", model="counts", cells="grid", cell_size=500)
    with pytest.warns(ct.CrimetopicsWarning) as warned:
        theft = forecaster.fit(ct.read_incidents(files / "north.csv")).predict(coverage=0.1)
    assert table.loc["north-theft", "expected"] == pytest.approx(theft.cells["expected"].sum())
    assert table.loc["north-theft", "warnings"].split("\n") == [str(w.message) for w in warned]
    pooled = pd.read_csv(out / "south-backtest" / "pooled.csv", index_col=["model", "coverage"])
    assert table.loc["south-backtest", "hit_rate"] == pooled.loc[("counts", 0.1), "hit_rate"]

    jobs(files, text.replace(wrong, ""))
    code, printed, _ = run(*command)
    assert (code, "3 jobs: 0 done, 3 up to date" in printed) == (0, True)
    again = pd.read_csv(out / "batch.csv", index_col="job")
    assert again["expected"].equals(table["expected"].drop("wrong"))


@pytest.fixture(scope="module")
def finished(originals, tmp_path_factory):
    """A shareable job that a local cluster of the batch's own has run."""
    folder = tmp_path_factory.mktemp("finished")
    for path in originals.iterdir():
        (folder / path.name).write_bytes(path.read_bytes())
    path = jobs(folder, '[[job]]\nboundary = "districts.shp"\nshareable = true')
    assert statuses(run_batch(path, folder / "out", workers=1)) == {"north": "done"}
    return folder


@pytest.mark.parametrize(
    ("name", "change", "redone"),
    [
        ("north.csv", lambda old: old, False),
        ("jobs.toml", lambda old: old + b"\ncutoff = 100\nseed = 0", False),
        ("jobs.toml", lambda old: old + b"\nseed = 1", True),
        ("north.csv", lambda old: old + old.splitlines(keepends=True)[-1], True),
        ("districts.prj", lambda old: old + b"\n", True),
        ("out/north/summary.json", lambda old: old[:100], True),
        ("out/north/forecast.gpkg", None, True),
    ],
)
def test_a_job_is_skipped_only_while_nothing_has_changed(
    finished, monkeypatch, name, change, redone
):
    def no_cluster(workers):
        raise KeyboardInterrupt

    monkeypatch.setattr(batch, "local_cluster", no_cluster)
    old = (path := finished / name).read_bytes()
    path.unlink() if change is None else path.write_bytes(change(old))
    with suppress(KeyboardInterrupt):
        run_batch(finished / "jobs.toml", finished / "out")
    path.write_bytes(old)
    table = pd.read_csv(finished / "out" / "batch.csv")
    assert statuses(table) == {"north": "unfinished" if redone else "skipped"}


def test_ctrl_c_keeps_what_is_finished(run, files, address, monkeypatch):
    class Interrupted(dispatch.Dispatch):
        def __iter__(self):
            self._waiting.pop()
            yield next(super().__iter__())
            raise KeyboardInterrupt

    monkeypatch.setattr(batch, "Dispatch", Interrupted)
    path, out = jobs(files, '[[job]]\neach-category = ["Theft", "Burglary"]'), files / "out"
    code, _, said = run("batch", path, "--out", out, "--scheduler", address)
    assert (code, said.splitlines()[-1]) == (130, "Stopped. Run the same command to resume.")
    assert list(pd.read_csv(out / "batch.csv")["status"]) == ["done", "unfinished"]
    assert sorted(one.name for one in out.iterdir()) == [
        ".crimetopics-files",
        "batch.csv",
        "north-theft",
    ]
    assert json.loads((out / "north-theft" / "summary.json").read_text())["categories"] == ["Theft"]


@pytest.mark.parametrize(
    ("module", "name", "answer", "message"),
    [
        ("importlib.metadata", "version", {"return_value": "0.0.1"}, "has crimetopics 0.0.1"),
        ("importlib.metadata", "version", {"side_effect": ImportError}, "lacks crimetopics"),
        ("pathlib.Path", "exists", {"return_value": False}, r"cannot see .*north\.csv"),
    ],
)
def test_an_unfit_worker_is_named_before_any_work(
    files, client, address, module, name, answer, message
):
    def spoil():
        from unittest import mock

        import crimetopics.runs.job  # noqa: F401

        mock.patch(f"{module}.{name}", **answer).start()

    def mend():
        from unittest import mock

        mock.patch.stopall()

    worker = max(client.nthreads())
    client.run(spoil, workers=[worker])
    try:
        with pytest.raises(ct.InputError, match=f"the worker {worker} {message}"):
            run_batch(jobs(files, "[[job]]"), files / "out", scheduler=address)
    finally:
        client.run(mend, workers=[worker])
    assert not (files / "out" / "north").exists()


@pytest.mark.parametrize("machine", ["worker", "scheduler"])
@pytest.mark.parametrize(("package", "named"), [("python", "Python 2.7"), ("dask", "dask 2.7.18")])
def test_another_python_or_dask_is_named_before_any_work(
    files, client, address, machine, package, named
):
    def pretend(server):
        told = server.versions()
        told["packages"][package] = "2.7.18"
        server.handlers["versions"] = lambda **_: told

    def mend(server):
        server.handlers["versions"] = server.versions

    def on_machine(action):
        if machine == "worker":
            client.run(lambda dask_worker: action(dask_worker))
        else:
            action(client.cluster.scheduler)

    on_machine(pretend)
    try:
        with pytest.raises(ct.InputError, match=f"the {machine} .* has {named}, but this computer"):
            run_batch(jobs(files, "[[job]]"), files / "out", scheduler=address)
    finally:
        on_machine(mend)


@pytest.fixture
def set_status(client, address, monkeypatch):
    """Pause workers, as Dask does when they are short of memory."""

    def set_status(status, workers=None):
        def change(dask_worker):
            dask_worker.status = distributed.Status[status]

        client.run(change, workers=workers)
        wanted = set(workers or client.nthreads())
        while wanted & set(cluster.Cluster(client).working()) != (
            wanted if status == "running" else set()
        ):
            time.sleep(0.01)

    monkeypatch.setattr(dispatch, "_SECONDS_TO_WITHDRAW", 0.1)
    monkeypatch.setattr(dispatch, "_SECONDS_ALL_PAUSED", 0.5)
    yield set_status
    set_status("running")


def test_a_worker_that_pauses_as_it_is_given_a_job_loses_it_to_another(
    client, set_status, monkeypatch
):
    first, submit = next(iter(client.nthreads())), client.submit

    def submit_too_late(*arguments, **options):
        if options.get("workers") == [first]:
            set_status("paused", [first])
        return submit(*arguments, **options)

    monkeypatch.setattr(client, "submit", submit_too_late)
    ended = dict(dispatch.Dispatch(cluster.Cluster(client), dict.fromkeys("abc", os.getpid)))
    (other,) = (pid for worker, pid in client.run(os.getpid).items() if worker != first)
    assert [one.value for one in ended.values()] == [other] * 3


def test_a_job_that_pauses_its_own_worker_is_left_to_finish(client, set_status):
    ((_, ended),) = dispatch.Dispatch(cluster.Cluster(client), {"job": saboteur.pause_and_go_on})
    assert len(cluster.Cluster(client).working()) == 1
    assert ended.error is None


def test_with_every_worker_paused_the_jobs_fail_with_that_cause(client, set_status):
    set_status("paused")
    ((_, ended),) = dispatch.Dispatch(cluster.Cluster(client), {"job": int})
    assert "every worker has been paused" in ended.error


def test_an_adaptive_cluster_starts_workers_from_none_and_stops_them(tmp_path):
    local = {"host": "127.0.0.1", "protocol": "tcp", "processes": False, "dashboard_address": None}
    local["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=0, local_directory=tmp_path, **local) as adaptive:
        adaptive.adapt(minimum=0, maximum=1, interval="50ms")
        with cluster.existing_cluster(adaptive.scheduler_address, [], tmp_path) as joined:
            ended = dict(dispatch.Dispatch(joined, dict.fromkeys("ab", int)))
            assert [one.value for one in ended.values()] == [0, 0]
            deadline = time.monotonic() + 60
            while joined.workers():
                assert time.monotonic() < deadline
                time.sleep(0.05)


@pytest.mark.exhaustive
def test_killed_workers_cost_only_the_job_that_keeps_killing_them(files, address, monkeypatch):
    monkeypatch.setattr(batch, "run_quietly", saboteur.run_or_die)
    names = "innocent", "unlucky", "poison"
    path, out = jobs(files, "".join(f'[[job]]\nname = "{name}"\n' for name in names)), files / "out"
    table = run_batch(path, out, scheduler=address).set_index("job")
    assert dict(table["status"]) == {"innocent": "done", "unlucky": "done", "poison": "failed"}
    assert "its worker died on each of 2 attempts" in table.loc["poison", "error"]
    assert table.loc["unlucky", "expected"] == table.loc["innocent", "expected"]
    workers = [set((out / f"{name}.attempts").read_text().split()) for name in names]
    assert [len(pids) for pids in workers] == [1, 2, 2]


@pytest.mark.parametrize(
    ("scheme", "cause"),
    [("tcp", "Timed out"), ("http", "unknown address"), ("tls", "certificates")],
)
def test_a_scheduler_that_cannot_be_reached(files, monkeypatch, scheme, cause):
    monkeypatch.setattr(cluster, "_SECONDS_TO_CONNECT", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"{scheme}://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(ct.InputError, match=f"cannot reach a .* {address} .*{cause}"):
            run_batch(jobs(files, "[[job]]"), files / "out", scheduler=address)


def test_a_lost_scheduler_ends_the_batch(address):
    with distributed.Client(address, set_as_default=False) as closed:
        pass
    with pytest.raises(ct.InputError, match="run the same command to resume"):
        list(dispatch.Dispatch(cluster.Cluster(closed), {"task": int}))


def test_without_dask_the_message_says_how_to_install_it(files, monkeypatch):
    monkeypatch.setitem(sys.modules, distributed.__name__, None)
    with pytest.raises(ct.InputError, match=r'pip install "\.\[batch\]"'):
        run_batch(jobs(files, "[[job]]"), files / "out")


def test_results_may_not_lie_among_the_incidents(files):
    with pytest.raises(ct.InputError, match="would be read as incidents"):
        run_batch(jobs(files, '[[job]]\ninput = "."'), files / "out")


def test_a_task_has_one_thread():
    with threadpool_limits(2):
        before = saboteur.threads()
        assert attempt(saboteur.threads).value == {1}
        assert saboteur.threads() == before


def test_two_tasks_in_one_process_keep_their_own_warnings():
    meeting = threading.Barrier(2)

    def meet_if_allowed():
        with suppress(threading.BrokenBarrierError):
            meeting.wait(0.3)

    with ThreadPoolExecutor(2) as pool:
        ended = pool.map(attempt, [partial(saboteur.warn_twice, n, meet_if_allowed) for n in "ab"])
    assert [one.warnings for one in ended] == [["a begins", "a ends"], ["b begins", "b ends"]]


def test_a_fault_keeps_its_traceback():
    ended = attempt(lambda: 1 / 0)
    assert ended.error == "ZeroDivisionError: division by zero"
    assert "test_batches.py" in ended.trace
