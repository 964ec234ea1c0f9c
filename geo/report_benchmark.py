"""How smooth forecasts' reports are: the milliseconds from each action to the frame that shows it.

Give it the report.html of each. It needs playwright and `chromium`, which draws without a graphics
card here. The processor's time is that of all the browser's processes. For the clock's, run it on
an otherwise idle machine.
"""

import shutil
import time
from functools import partial
from pathlib import Path

import pandas as pd
from playwright.sync_api import CDPSession, Page, sync_playwright

from studies import arguments, report

REPORTS = {"type": Path, "nargs": "+", "required": True, "help": "the pages to open"}
ROUNDS = 3
# Each leaves the map ready for the next, and the last puts it back.
ACTIONS = {
    "colour by another layer": "choose('layer', 1)",
    "colour by the first": "choose('layer', 0)",
    "slider to 5%": "choose('coverage', 8)",
    "slider to 20%": "choose('coverage', 12)",
    "slider back": "byId('issued').click()",
    "click a cell": "map.fire('click', {latlng: toLatLng(...data.hotspots.points[0])})",
    "zoom in": "map.zoomIn(1, {animate: false})",
    "zoom in again": "map.zoomIn(2, {animate: false})",
    "pan": "map.panBy([300, 200], {animate: false})",
    "go to a hotspot": "document.querySelector('[data-place]').click()",
    "whole area": "byId('whole').click()",
}
TIMED = """async () => {
    const choose = (id, value) =>
        Object.assign(byId(id), {value}).dispatchEvent(new Event("input", {bubbles: true}));
    const start = performance.now();
    ACTION;
    await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
    return performance.now() - start;
}"""


def processor_seconds(browser: CDPSession) -> float:
    return sum(one["cpuTime"] for one in browser.send("SystemInfo.getProcessInfo")["processInfo"])


def measure(browser: CDPSession, page: Page, path: Path) -> pd.DataFrame:
    """The milliseconds of loading and of each action, by the clock and of the processor."""

    def load() -> float:
        start = time.perf_counter()
        page.goto(path.absolute().as_uri())
        page.evaluate(TIMED.replace("ACTION", "await ready"))
        return 1000 * (time.perf_counter() - start)

    steps, rows = {"load": load}, {}
    for name, action in ACTIONS.items():
        steps[name] = partial(page.evaluate, TIMED.replace("ACTION", action))
    for name, step in steps.items():
        before = processor_seconds(browser)
        rows[name] = {"clock": step(), "processor": 1000 * (processor_seconds(browser) - before)}
    return pd.DataFrame(rows).T


def main() -> None:
    given, tables = arguments(__doc__, reports=REPORTS), {}
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        session = browser.new_browser_cdp_session()
        for path in given.reports:
            page = browser.new_page(viewport={"width": 1280, "height": 1000}, offline=True)
            page.set_default_timeout(0)
            rounds = pd.concat(measure(session, page, path) for _ in range(ROUNDS))
            name = f"{path}, {path.stat().st_size / 1e6:.1f} MB"
            tables[name] = rounds.groupby(level=0, sort=False).median()
            page.close()
    report(pd.concat(tables, axis="columns"), given.out / "reports.csv", 0)


if __name__ == "__main__":
    main()
