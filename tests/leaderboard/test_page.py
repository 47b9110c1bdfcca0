import io
import shutil
from xml.etree import ElementTree

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from pypdf import PdfReader

from leaderboard.text.escape import plain
from tests.leaderboard.made_up import HOSTILE_CLASSES, HOSTILE_METHODS

OFFLINE = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
]


@pytest.fixture(scope="module")
def opened(report, tmp_path_factory):
    """The page, copied away from its folder, and everything it logged or asked for."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    copy = tmp_path_factory.mktemp("page") / "alone.html"
    shutil.copy(report / "leaderboard.html", copy)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        page, events = browser.new_page(), []
        for event in ("console", "pageerror", "request"):
            page.on(event, lambda happening: events.append(happening))
        page.goto(copy.as_uri())
        yield page, events
        browser.close()


def column(page, position):
    return page.locator(f"#leaderboard tbody td:nth-child({position})").all_text_contents()


def test_the_first_screen_gives_the_answer_and_says_simulated(opened):
    page, _ = opened
    for selector, words in {"h1": "at_attn", "mark": "SIMULATED", ".findings": "80% power"}.items():
        assert words in page.inner_text(selector)
        assert page.locator(selector).bounding_box()["y"] < 400
    assert page.locator("figure svg").count() == 12
    assert "PARTIAL" in page.inner_text("header") and "fewer epochs" in page.inner_text("header")
    assert "Sens@90Spe" in page.inner_text("#leaderboard thead")
    assert "ECE is the expected calibration error" in page.text_content("main")


def test_names_stay_text(opened):
    page, _ = opened
    assert set(map(plain, HOSTILE_METHODS)) <= {plain(name).rstrip("‡") for name in column(page, 1)}
    assert all(name in page.inner_text("header") for name in HOSTILE_CLASSES)
    assert page.locator("script").count() == 1 and page.locator("img, header b").count() == 0


def test_a_tuned_rows_settings_are_not_passed_off_as_the_chosen_ones(opened):
    page, _ = opened
    assert page.locator(".rows dd", has_text="before tuning").count() == 1


def test_columns_sort_by_value_and_blanks_stay_last(opened):
    page, _ = opened
    best_first = column(page, 1)
    for expected in (best_first, best_first[::-1]):
        page.click("#leaderboard button:text-is('ROC-AUC [95% CI]')")
        assert column(page, 1) == expected
    for _ in range(2):
        page.click("#leaderboard button:text-is('p adj.')")
        assert column(page, 1)[-1] == "at_attn†"


def saved(page, name):
    with page.expect_download() as download:
        page.locator(f"[data-file='{name}']").first.evaluate("button => button.click()")
    return download.value.path().read_text("utf-8")


def test_any_pair_of_the_matrix_tells_its_result(opened, report):
    page, _ = opened
    ranking = pd.read_csv(report / "leaderboard.csv")["method"]
    pairs = pd.read_csv(report / "report/pairs.csv", index_col=["method", "reference"])
    pair, output = pairs.loc[ranking[2], ranking[5]], page.locator(".pair output")
    page.locator(".grid").scroll_into_view_if_needed()
    box, step = page.locator(".grid").bounding_box(), 1 / len(ranking)

    def cell(row, column):
        return box["x"] + box["width"] * column * step, box["y"] + box["height"] * row * step

    page.mouse.move(*cell(2.5, 5.5))
    told = f"{pair.difference:+.3f} [{pair.ci_low:+.3f}, {pair.ci_high:+.3f}], p "
    assert output.inner_text().startswith(told) and output.inner_text().endswith(pair.outcome)
    page.mouse.click(*cell(5.5, 2.5))
    page.mouse.move(0, 0)
    assert output.inner_text().startswith(f"{-pair.difference:+.3f} [{-pair.ci_high:+.3f}, ")


def test_chosen_methods_alone_are_drawn_tabled_and_saved(opened):
    page, _ = opened
    card = page.locator("#figure-curves")
    while card.locator(".chooser button").count() > 1:
        card.locator(".chooser button").last.click()
    card.locator("select").select_option(label="cascade_net")
    assert card.locator(".legend text").all_text_contents() == ["at_attn†", "cascade_net"]
    strokes = "paths => paths.map(path => path.getAttribute('stroke'))"
    legend, lines = (
        card.locator(f"{kind} > path[stroke-dasharray]").evaluate_all(strokes)
        for kind in (".legend", ".method")
    )
    assert lines == legend[::-1] and len(set(lines)) == 2  # the reference is painted last
    figure = " ".join(ElementTree.XML(saved(page, "decision_curves.svg")).itertext())
    assert "cascade_net" in figure and "SIMULATED" in figure and "tuned" not in figure
    shown = page.locator("#subgroups th:not([hidden])").all_text_contents()
    assert set(shown[2:]) == {"at_attn†", "cascade_net"}
    latex = saved(page, "subgroups.tex").partition("bottomrule")[0]
    assert {row.count(" & ") for row in latex.splitlines() if " & " in row} == {3}
    assert "{lccc}" in latex and r"cascade\_net" in latex


def test_every_table_and_figure_leads_to_its_files(opened, report):
    page, _ = opened
    assert page.locator(".card:has(table, svg):not(:has([data-file]))").count() == 0
    for name in ("leaderboard.csv", "leaderboard.tex", "report/cohort.csv", "report/tripod.md"):
        assert saved(page, name.split("/")[-1]) == (report / name).read_text("utf-8")


def test_headings_stay_in_view_and_show_that_they_sort(opened):
    page, _ = opened
    page.evaluate("scrollBy(0, leaderboard.getBoundingClientRect().top + 60)")
    assert page.locator("#leaderboard thead").bounding_box()["y"] == pytest.approx(44, abs=1)
    arrow = "button => getComputedStyle(button, '::after').content"
    assert "↕" in page.locator("#leaderboard button").first.evaluate(arrow)


def test_a_phone_shows_the_menu_and_both_intervals(opened):
    page, _ = opened
    size = page.viewport_size
    page.set_viewport_size({"width": 390, "height": 800})
    width = page.evaluate("document.documentElement.scrollWidth")
    selectors = "nav span", "mark", "#leaderboard td:nth-child(4)"
    menu, badge, difference = (page.locator(one).first.bounding_box() for one in selectors)
    page.set_viewport_size(size)
    assert width == 390 and menu["x"] + menu["width"] <= badge["x"]
    assert difference["x"] + difference["width"] <= 390


def test_the_print_has_every_table_whole(opened):
    page, _ = opened
    last = page.locator("#all_metrics td:last-child").all_text_contents()
    wanted = [
        *column(page, 6),
        *(cell.split()[0] for cell in last),
        "Characteristics of the cohort",
    ]
    text = " ".join(
        one.extract_text() for one in PdfReader(io.BytesIO(page.pdf(format="A4"))).pages
    )
    assert not [words for words in wanted if words not in text]
    size = page.viewport_size
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 703, "height": 1000})  # A4 within its margins
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    edges = page.locator("table").evaluate_all(
        "all => all.map(t => t.getBoundingClientRect().right)"
    )
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    page.emulate_media(media="screen")
    page.set_viewport_size(size)
    assert 0 < min(edges) <= max(edges) <= 704


@pytest.mark.parametrize("source", ["srcdoc = html", "src = URL.createObjectURL(blob)"])
def test_the_menu_works_in_a_sandboxed_frame(opened, report, source):
    host = opened[0].context.browser.new_page()
    host.set_content("<iframe sandbox='allow-scripts' width=1200 height=600></iframe>")
    host.evaluate(
        "html => { const blob = new Blob([html], {type: 'text/html'});"
        f"document.querySelector('iframe').{source}; }}",
        (report / "leaderboard.html").read_text("utf-8"),
    )
    frame = host.frame_locator("iframe")
    frame.locator(".chooser button").first.wait_for()
    frame.locator("nav a", has_text="Classes").click()
    top = frame.locator("h2:text-is('Classes')").evaluate("h => h.getBoundingClientRect().top")
    frame.locator("[data-file='curves.csv']").click()
    assert 44 <= top < 100 and frame.locator("textarea").input_value().startswith("method,class")
    host.close()


def test_no_console_message_and_no_request_but_the_page_itself(opened):
    page, events = opened
    assert [getattr(event, "url", event) for event in events] == [page.url]
