import shutil

import pytest
from playwright.sync_api import sync_playwright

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
    assert page.locator("figure svg").count() == 11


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


def test_any_method_can_be_highlighted(opened):
    page, _ = opened
    for method in ("cascade_net", "lr+tuned"):
        page.select_option("#highlight", label=method)
        assert page.locator(".picked").count() == 9


def test_a_phone_needs_no_sideways_scrolling(opened):
    page, _ = opened
    size = page.viewport_size
    page.set_viewport_size({"width": 390, "height": 800})
    width = page.evaluate("document.documentElement.scrollWidth")
    page.set_viewport_size(size)
    assert width == 390


def test_no_console_message_and_no_request_but_the_page_itself(opened):
    page, events = opened
    assert [getattr(event, "url", event) for event in events] == [page.url]
