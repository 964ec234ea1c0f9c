import re
import shlex
import shutil
import sys
import warnings
from pathlib import Path

import pytest
from examples import write_files

import crimetopics as ct
from crimetopics.cli import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(sh|python|toml)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def name_of(page):
    return page.name


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    write_files(folder := tmp_path_factory.mktemp("examples"))
    return folder


@pytest.mark.manual
@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=name_of
)
def test_a_pages_examples_run(page, files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work"))
    names = {"__name__": "__main__"}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            with warnings.catch_warnings(action="ignore", category=ct.CrimetopicsWarning):
                exec(compile(code, str(page), "exec"), names)
            continue
        if language == "toml":
            Path("jobs.toml").write_text(code, "utf-8")
            continue
        for line in code.replace("\\\n", " ").splitlines():
            words = shlex.split(line, comments=True)
            if not words or words[0] == "python3":  # .ci/run itself installs and tests.
                continue
            assert words[0] == "crimetopics", line
            monkeypatch.setattr(sys, "argv", words)
            with pytest.raises(SystemExit) as stopped:
                main()
            assert stopped.value.code == 0, line


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_link_leads_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)(.*?)\)", page.read_text("utf-8")):
        path, _, anchor = target.partition("#")
        linked = page.parent / path if path else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), target


def test_the_reference_has_every_public_name_and_the_readme_every_page():
    reference, readme = ((ROOT / name).read_text("utf-8") for name in ("docs/api.md", "README.md"))
    assert [name for name in ct.__all__ if not re.search(rf"`{name}[`(]", reference)] == []
    assert [page.name for page in PAGES[1:] if page.name not in readme] == []
