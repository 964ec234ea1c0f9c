import re
import shlex
import shutil
import sys
import warnings
from pathlib import Path

import pytest
from examples import write_files

import crimetopics as ct
from crimetopics import sampling
from crimetopics.cli import main
from crimetopics.warning_codes import Code

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(sh|python|toml)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def gather_examples():
    """Each page's blocks, and each released example that no page still has, whole and in order."""
    pages = {name_of(page): BLOCK.findall(page.read_text("utf-8")) for page in PAGES}
    examples = {name: blocks for name, blocks in pages.items() if blocks}
    for section in Path(__file__).with_name("released.md").read_text("utf-8").split("\n## ")[1:]:
        blocks = BLOCK.findall(section)
        if not any(
            [block for block in page if block in blocks] == blocks for page in pages.values()
        ):
            examples[f"released/{section.splitlines()[0]}"] = blocks
    return examples


EXAMPLES = gather_examples()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    write_files(folder := tmp_path_factory.mktemp("examples"))
    return folder


@pytest.mark.manual
@pytest.mark.parametrize("page", EXAMPLES)
def test_a_pages_examples_run(page, files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work"))
    names = {"__name__": "__main__"}
    for language, code in EXAMPLES[page]:
        if language == "python":
            with warnings.catch_warnings(action="ignore", category=ct.CrimetopicsWarning):
                exec(compile(code, page, "exec"), names)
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


@pytest.mark.parametrize("page", [*PAGES, ROOT / "data_scripts/README.md"], ids=name_of)
def test_every_link_leads_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)(.*?)\)", page.read_text("utf-8")):
        path, _, anchor = target.partition("#")
        linked = page.parent / path if path else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), target


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [name for name in map(name_of, PAGES[1:]) if f"({name})" not in readme] == []


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs/reference/api.md").read_text("utf-8")
    names = [*ct.__all__, *sampling.__all__]
    assert [name for name in names if not re.search(rf"`{name}[`(]", reference)] == []


def test_the_reference_explains_each_warning_as_its_code_does():
    reference = (ROOT / "docs/reference/warnings.md").read_text("utf-8")
    listed = dict(re.findall(r"^\| `(\w+)` \| (.*) \|$", reference, re.MULTILINE))
    assert listed == {str(code): code.value for code in Code}
