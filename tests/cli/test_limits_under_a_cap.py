"""Each limit is met, with exit 2 and its cause, before the memory or the time is taken."""

import gzip
import io
import json
import struct
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pyogrio
import pytest
import xlsxwriter
import xlwt

# One process runs every command, since importing takes longer than all of them together.
CHILD = """
import contextlib, io, json, resource, sys, time
import crimetopics.runs.crime, crimetopics.runs.text
from crimetopics.cli import main

def memory(name):
    lines = dict(line.split(":") for line in open("/proc/self/status"))
    return 1024 * int(lines[name].split()[0])

resource.setrlimit(resource.RLIMIT_DATA, (memory("VmData") + 2**30,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
before = memory("VmHWM")
for command in json.loads(sys.argv[1]):
    sys.argv[1:], start, code, said = command.split(), time.process_time(), 0, io.StringIO()
    with contextlib.redirect_stderr(said), contextlib.redirect_stdout(said):
        try:
            main()
        except SystemExit as stop:
            code = stop.code
        except Exception as error:
            code = repr(error)
    taken = time.process_time() - start, memory("VmHWM") - before
    print(json.dumps([code, said.getvalue(), *taken]), flush=True)
"""
MOST_SECONDS, MOST_BYTES = 5, 300 * 2**20
FORECAST, FIT = "forecast good.csv --out o", "text fit good.txt --out o"
CASES = {
    "text fit packed.txt.gz --out o": "limit of 200 times its size",
    "text fit blank.txt.gz --out o": "lines. Use part of it",
    "text fit packed --out o": "limit of 200 times its size",
    "text fit good.dat --vocab packed.txt.gz --out o": "limit of 200 times its size",
    "text fit long.txt.gz --out o": "line longer than the limit",
    "text fit wide.csv --out o": "columns, and the limit is 2,000",
    "text fit deep.jsonl --out o": "100 levels deep",
    "text fit keys.jsonl --out o": "columns, and the limit is 2,000",
    "text fit scaled.dat --out o": "tokens in only 60 counts",
    "text evaluate scaled.dat --out o": "tokens in only 60 counts",
    "text fit terms.mm --topics 2000 --out o": "topics times either",
    "text infer packed.crimetopics good.txt --out o": "limit of 300 times its size",
    "text infer promising.crimetopics good.txt --out o": "more than it holds",
    "text infer deep.crimetopics good.txt --out o": "100 levels deep",
    **{f"inspect far.{ending}": "nearly empty" for ending in ("xlsx", "ods", "xlsb", "xls")},
    "inspect unnumbered.xlsx": "row 1,048,576 and column CM",
    f"{FORECAST} --weights far.xlsx": "row 1,048,576 and column CM",
    f"{FORECAST} --weights wide.csv": "columns, and the limit is 2,000",
    f"{FORECAST} --covariate wide.csv": "columns, and the limit is 2,000",
    f"{FORECAST} --boundary deep.geojson": "100 levels deep",
    f"{FORECAST} --boundary packed.zip": "limit of 200 times its size",
    "inspect deep.json": "100 levels deep",
    "inspect deep.geojson": "100 levels deep",
    "inspect keys.jsonl": "columns, and the limit is 2,000",
    "inspect wide.csv": "columns, and the limit is 2,000",
    "inspect word.csv": "one long line",
    **{
        f"{run} --{option} 1000000000": f"{option} is 1000000000. Give a whole number from"
        for run in (FORECAST, FIT)
        for option in ("samples", "burn-in", "topics", "threads")
    },
    f"{FORECAST} --chains 1000000000": "chains is 1000000000",
    f"{FORECAST} --horizon 1000000000": "horizon is 1000000000",
    f"{FORECAST} --top 1000000000": "top is 1000000000",
    "forecast totals.csv --count-column n --out o": "0,000,000",
    "batch deep.toml --out o": "nest",
    "forecast --config deep.json --out o": "nest",
}


def write_zip(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)


def read_zip(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_workbooks(folder):
    with xlsxwriter.Workbook(folder / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", ["category", "weight"])
        sheet.write("CM1048576", "stray")
    parts, name = read_zip(folder / "far.xlsx"), "xl/worksheets/sheet1.xml"
    parts[name] = parts[name].replace(b'<c r="CM1048576"', b"<c/>" * 90 + b"<c")
    write_zip(folder / "unnumbered.xlsx", parts)

    (old := xlwt.Workbook()).add_sheet("a").write(65535, 255, "stray")
    old.save(folder / "far.xls")

    pyogrio.write_dataframe(pd.DataFrame({"a": [1]}), folder / "far.ods")
    parts = read_zip(folder / "far.ods")
    far = (
        b'<table:table-row table:number-rows-repeated="1000000"/><table:table-row>'
        b'<table:table-cell table:number-columns-repeated="90"/><table:table-cell '
        b'office:value-type="float" office:value="1"/></table:table-row></table:table>'
    )
    parts["content.xml"] = parts["content.xml"].replace(b"</table:table>", far)
    write_zip(folder / "far.ods", parts)

    # A row's record and then a number's, each with its kind and its length.
    records = struct.pack("<BBI", 0, 4, 1_000_000) + struct.pack("<BBIId", 5, 16, 90, 0, 1.0)
    write_zip(folder / "far.xlsb", {"[Content_Types].xml": "", "xl/worksheets/a.bin": records})


def write_models(folder):
    head = '{"format": "crimetopics-model", "format_version": 2, "kind": "text", "spread": %s}'
    manifest, promise = {"manifest.json": head % '{"$array": "0.npy"}'}, io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**10,)}
    np.lib.format.write_array_header_1_0(promise, header)
    write_zip(folder / "promising.crimetopics", manifest | {"0.npy": promise.getvalue()})
    write_zip(folder / "packed.crimetopics", manifest | {"0.npy": bytes(2**25)})
    write_zip(folder / "deep.crimetopics", {"manifest.json": head % ("[" * 10**5)})


def write_files(folder):
    deep = '{"a":' * 900 + "1" + "}" * 900
    rows = [f"2024-{month:02}-10,-0.1{month},51.5{month}" for month in range(1, 13)]
    texts = {
        "good.csv": "\n".join(["date,longitude,latitude", *rows]),
        "totals.csv": ",1000000000\n".join(
            ["date,longitude,latitude,n\n" + rows[0], *rows[1:], ""]
        ),
        "good.txt": "bike lock\npub fight\n",
        "good.dat": "1 0:1\n",
        "scaled.dat": "".join(f"1 {term}:16000000\n" for term in range(60)),
        "terms.mm": "%%MatrixMarket matrix coordinate integer general\n1 500001 1\n1 1 1\n",
        "wide.csv": ",".join(["date,longitude,latitude", *rows * 1200]),
        "word.csv": "a" * 378_000,
        "deep.json": f"[{deep}]",
        "deep.jsonl": deep,
        "deep.geojson": f'{{"type": "Feature", "geometry": null, "properties": {deep}}}',
        "deep.toml": "a = " + "[" * 10**4 + "]" * 10**4,
        "keys.jsonl": "".join(f'{{"key{number}": "text"}}\n' for number in range(20_000)),
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    # The members of a gzip file follow one another, so a megabyte is packed only once.
    megabyte = gzip.compress(b"bike lock pub fight lost found \n" * 2**15)
    (folder / "packed.txt.gz").write_bytes(megabyte * 250)
    (folder / "blank.txt.gz").write_bytes(gzip.compress(b"\n" * 2**20) * 60)
    (folder / "long.txt.gz").write_bytes(gzip.compress(b"ab " * 2**20) * 20)
    (folder / "packed").mkdir()
    for number in range(30):
        (folder / f"packed/{number}.txt.gz").write_bytes(megabyte * 30)
    write_zip(folder / "packed.zip", {"a.kml": bytes(2**26 + 1)})
    write_workbooks(folder)
    write_models(folder)


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("needs Linux's caps on a process")
    write_files(folder := tmp_path_factory.mktemp("limits"))
    command = [sys.executable, "-c", CHILD, json.dumps(list(CASES))]
    child = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    lines = child.stdout.splitlines()
    assert len(lines) == len(CASES), (list(CASES)[len(lines)], child.stderr)
    return dict(zip(CASES, map(json.loads, lines), strict=True))


@pytest.mark.parametrize(("command", "cause"), CASES.items(), ids=CASES)
@pytest.mark.one_in(3)
def test_a_limit_is_met_quickly_and_in_little_memory(outcomes, command, cause):
    code, message, seconds, memory = outcomes[command]
    assert (code, cause in message) == (2, True), message
    assert seconds < MOST_SECONDS
    assert memory < MOST_BYTES
