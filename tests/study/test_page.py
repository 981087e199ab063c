"""The report in a real browser."""

import os
import shutil

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import kpa_ray

HOSTILE = "😀 <img src=x onerror=alert(1)></script><!-- {{ 7*7 }}. Terrible traffic <b>here</b>."


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    if program is None and not os.environ.get("CI"):
        pytest.skip("needs chromium or google-chrome")
    with sync_playwright() as driver:
        no_network = ["--host-resolver-rules=MAP * ~NOTFOUND"]
        yield driver.chromium.launch(executable_path=program, args=no_network)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    texts = [f"Terrible traffic on road {n}" for n in range(120)] + [HOSTILE, "Café prices"]
    answers = pd.DataFrame({"text": texts + [f"Stamp {n}" for n in range(28)]})
    answers["ward"] = ["<i>East</i>"] * 100 + [f"Ward {n % 12}" for n in range(50)]
    out = tmp_path_factory.mktemp("summary") / "out"
    given = ["Terrible traffic", "<u>Late</u> buses " + "x" * 200]
    kpa_ray.summarize(answers, given, "overlap", by="ward", out=out)
    return (out / "report.html").as_uri()


@pytest.fixture
def page(browser, report):
    page, faults = browser.new_page(viewport={"width": 360, "height": 740}), []
    for event in ("pageerror", "console", "dialog"):
        page.on(event, lambda fault: faults.append(fault))
    page.on("request", lambda request: request.url == report or faults.append(request))
    page.goto(report)
    yield page
    assert not page.locator("body img, body i, body u, mark b").count()
    assert not faults
    page.close()


def test_a_bar_opens_to_its_quotes_and_then_to_all(page):
    bar = page.locator("details").first
    assert bar.locator("summary").inner_text().split()[-2:] == ["81%", "121"]
    assert not bar.locator("li").first.is_visible()
    bar.locator("summary").click()
    assert bar.locator("li:visible").count() == 5 + 3
    assert bar.locator(".weakest li span").last.inner_text() == HOSTILE
    bar.get_by_text("Show all 121").click()
    bar.get_by_text("Show more").click()
    assert bar.locator("li").count() == 121
    assert bar.locator("li span").last.inner_text() == HOSTILE
    assert bar.locator("mark").last.inner_text() == "Terrible traffic <b>here</b>."
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_search_covers_every_answer(page):
    for words, found, remark in (
        ("PRICES cafe", 1, "unmatched"),
        ("road 11", 11, "Terrible traffic"),
    ):
        page.get_by_role("searchbox").fill(words)
        assert page.get_by_role("status").inner_text() == f"{found} of 150 answers"
        assert remark in page.locator("#found small").first.inner_text()


def test_in_print_every_bar_shows_two_quotes(page):
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator("details li:visible").count() == 2
    assert not page.locator("button:visible, input:visible").count()


def test_it_can_be_read_without_scripts(browser, report):
    page = browser.new_page(java_script_enabled=False)
    page.goto(report)
    page.locator("summary").first.click()
    assert page.locator("mark").first.inner_text() == "Terrible traffic on road 0"
    assert "too small to judge" in page.locator("section").inner_text()
    assert not page.locator("button:visible, input:visible").count()
