"""The HTML report, in a real browser that has no network."""

import re

import pytest

from harness import formats, made_up
from harness.browser import Browser

pytestmark = pytest.mark.long

RANK, STATUS, HOST, BETWEEN, TIME = 1, 2, 3, 8, 9
SHOWN = "#ranks tbody tr:not([hidden])"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with Browser(tmp_path_factory.mktemp("browser")) as browser:
        yield browser


@pytest.fixture
def show(browser, ddpbench, tmp_path):
    def show(report, **settings):
        path = formats.render(ddpbench, report, tmp_path, "html").folder / "report.html"
        browser.open(path, **settings)
        return path

    yield show
    assert len(browser.requests) == 1
    assert browser.complaints == []


def column(browser, number, expression="e.textContent"):
    return browser.each(f"{SHOWN} td:nth-child({number})", expression)


def sort_by(browser, number):
    browser.click(f"#ranks th:nth-child({number})")


def overflows(browser):
    return browser.evaluate("document.documentElement.scrollWidth > innerWidth")


def test_the_page_of_a_run_opens_and_sorts(browser, ddpbench):
    result = ddpbench.run("--tests links,bandwidth -e 4K -n 2 --html page.html", ranks=3)
    browser.open(result.folder / "page.html")
    assert browser.each("h1") == ["PASS"]
    assert len(browser.each("#bandwidth figure > svg .main polyline")) == 2
    assert len(browser.each(".matrix td[title]")) == len(result.report["links"])
    sort_by(browser, RANK)
    sort_by(browser, RANK)
    assert column(browser, RANK) == ["2", "1", "0"]
    assert (len(browser.requests), browser.complaints) == (1, [])


def test_the_verdict_and_the_findings_come_first(browser, show):
    show(made_up.with_slow_rank())
    order = "verdict findings nodes tests bandwidth marks fabric links training soak ranks timeline"
    assert browser.each("main > [id]", "e.id") == [*order.split(), "inventory"]
    assert browser.each("#verdict strong") == ["gpu001"]
    assert browser.each("article", "e.className") == ["fail", "fail", "warn"]
    assert all(browser.each("article", "e.getBoundingClientRect().bottom < innerHeight"))
    assert all(browser.each("a", "document.querySelector(e.hash) !== null"))


def test_marks_are_drawn_on_their_side_of_the_curve(browser, show):
    def top(selector):
        return min(browser.each(f"#bandwidth figure:first-child > svg {selector}", "e.getBBox().y"))

    show(made_up.healthy())
    assert top(".baseline") < top(".main polyline") < top(".limit") < top(".mark")
    assert not browser.each(".missed")
    show(made_up.with_slow_rank())
    assert top(".missed") < top(".main polyline")


def test_only_a_judgement_makes_a_link_red(browser, show):
    report = made_up.with_slow_rank()
    report["links"][0] |= {"bandwidth_gb_s": 1.0, "status": "not-judged"}
    show(report)
    assert browser.each(".matrix .slow", "e.title.split(':')[0]") == ["1 to 3", "3 to 1"]
    assert browser.each(".matrix .h5") == ["1.00"]


def test_the_fabric_is_drawn_by_switch_with_its_culprits_marked(browser, show):
    report = made_up.under_switches(made_up.with_slow_rank(nodes=8), per_leaf=2, leaves_per_pod=2)
    show(made_up.with_slow_switch(report, "leaf2"))
    assert browser.each("#verdict strong") == ["gpu001", "leaf2"]
    above = browser.each(".leaf", "e.parentNode.querySelector('strong').textContent")
    assert above == ["pod0", "pod0", "pod1", "pod1"]
    assert browser.each(".leaf strong") == ["leaf0", "leaf1", "\u00d7 leaf2", "leaf3"]
    assert browser.each(".leaf b") == ["ok", "ok", "slow", "ok"]
    assert browser.each(".uplink") == ["80.0 GB/s", "80.0 GB/s", "20.0 GB/s", "80.0 GB/s"]
    assert browser.each(".hosts span") == ["\u00d7 " * (n == 1) + f"gpu00{n}" for n in range(8)]
    assert "bisection carried 160 GB/s" in browser.each("#fabric")[0]
    tiers = browser.each("#fabric tbody tr", "[0, 7, 8].map((at) => e.cells[at].textContent)")
    assert tiers == [
        ["inside nodes", "2.00 us", "4.00 us"],
        ["under one leaf", "3.00 us", "7.00 us"],
        ["across leaves", "4.00 us", "10.0 us"],
    ]
    assert not browser.each(".matrix .h2")  # a slower tier is shaded against its own median


def test_4096_nodes_fold_into_ranges_and_a_click_finds_the_culprit(browser, show):
    report = made_up.with_slow_rank(nodes=4096, width=1)
    report |= {"links": report["links"][:64], "results": [], "marks": []}
    del report["timeline"], report["findings"][-1]
    show(made_up.with_slow_switch(made_up.under_switches(report, 16, 32), "leaf200"))
    assert browser.each("#fabric", "e.offsetHeight < 3000") == [True]
    assert not overflows(browser)
    assert browser.each(".hosts span") == ["\u00d7 gpu003"]
    assert "Look at the marked nodes under leaf0, switch leaf200." in browser.each("#fabric")[0]
    browser.click("#fabric a:last-of-type")
    assert browser.each(".leaf.bad:target .hosts") == ["gpu[3200-3215]"]


def test_columns_sort_by_value_and_not_by_text(browser, show):
    report = made_up.with_slow_rank(nodes=3, width=4)
    times = [999.0, 2e6, None, 1500.0, 80.0] + [5000.0] * 7
    report["results"][-1]["per_rank"]["time_us"] = times
    for rank in report["ranks"]:
        rank["host"] = rank["slurm_node"] = f"n{[10, 9, 100][rank['node']]}"
    show(report)
    assert column(browser, STATUS)[0] == "faulty"
    sort_by(browser, RANK)
    assert column(browser, RANK) == [str(rank) for rank in range(12)]
    sort_by(browser, HOST)
    assert column(browser, HOST)[::4] == ["n9", "n10", "n100"]
    sort_by(browser, TIME)
    assert column(browser, TIME) == ["80.0 us", "999 us", "1.50 ms", *["5.00 ms"] * 7, "2.00 s", ""]
    sort_by(browser, TIME)
    assert column(browser, TIME)[::11] == ["2.00 s", ""]


def test_4096_ranks_stay_readable(browser, show):
    path = show(made_up.with_slow_rank(nodes=512, width=8))
    assert path.stat().st_size < 2.5e6
    assert browser.evaluate("document.documentElement.scrollHeight") < 6000
    assert not overflows(browser)
    assert browser.each(".nodes .slow", "e.title.split(':')[0]") == ["rank 3"]
    assert len(browser.each(".nodes .end")) == 3
    assert (len(column(browser, RANK)), column(browser, RANK)[0]) == (20, "3")

    sort_by(browser, RANK)
    sort_by(browser, RANK)
    assert column(browser, RANK)[0] == "4095"
    sort_by(browser, BETWEEN)
    assert column(browser, RANK)[0] == "3"
    browser.click("#ranks input")
    browser.call("Input.insertText", text="GPU511")
    assert sorted(map(int, column(browser, RANK))) == list(range(4088, 4096))


def test_long_tables_are_folded_on_paper_and_unfold_on_screen(browser, show):
    show(made_up.healthy(nodes=16, width=8))
    assert 2 <= len(re.findall(rb"/Type\s*/Page\b", browser.print_to_pdf())) <= 8
    browser.click("#ranks .tools button")
    assert len(column(browser, RANK)) == 128
    assert browser.each("#ranks .tools span") == ["Showing 128 of 128"]


def test_a_flood_of_findings_and_sizes_is_cut_and_says_so(browser, show):
    report = made_up.with_slow_rank()
    report["findings"] = report["findings"][:1] * 3000 + report["findings"][1:]
    row = report["results"][0]
    report["results"] = [row | {"bytes": size} for size in range(1024, 3001 * 1024, 1024)]
    assert show(report).stat().st_size < 300e3
    assert browser.each("article", "e.className")[:3] == ["fail", "fail", "warn"]
    assert "256 of 3002" in browser.each("#findings")[0]
    assert "250 of 3000" in browser.each("#bandwidth")[0]


@pytest.mark.parametrize("name", [*made_up.HOSTILE_NAMES[:2], "x" * 127])
def test_a_hostile_name_runs_nothing_and_breaks_no_layout(browser, show, name):
    show(made_up.named(name), width=420)
    assert set(column(browser, HOST)) == {name}
    assert not browser.each("body script, img, [onmouseover]")
    assert not overflows(browser)
