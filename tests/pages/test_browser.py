"""The pages in a real Chromium or Chrome."""

import shutil

import pytest

from auditor.choose.matrix import MatrixScope, from_catalogue, from_reports
from auditor.choose.matrix.render import as_html
from auditor.reports import render
from auditor.storage.catalogue import load_catalogue

playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")

OVERFLOW = """[document.documentElement, ...document.querySelectorAll(':popover-open')]
    .map(each => each.scrollWidth - each.clientWidth).reduce((a, b) => Math.max(a, b))"""
# The least WCAG contrast of any visible text against the nearest opaque background.
CONTRAST = """() => {
    const channels = colour => colour.match(/[\\d.]+/g).map(Number);
    const light = colour => channels(colour).slice(0, 3).map(v => v / 255)
        .map(v => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4)
        .reduce((sum, v, i) => sum + v * [0.2126, 0.7152, 0.0722][i], 0.05);
    const behind = each => {
        const colour = getComputedStyle(each).backgroundColor;
        return channels(colour)[3] === 0 ? behind(each.parentElement) : colour;
    };
    return Math.min(...[...document.body.querySelectorAll('*')].filter(each => each.checkVisibility()).map(each => {
        const ratio = light(getComputedStyle(each).color) / light(behind(each));
        return Math.max(ratio, 1 / ratio);
    }));
}"""


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "google-chrome", "chromium-browser"))), None)
    if path is None:
        pytest.skip("neither chromium nor google-chrome is on PATH")
    with playwright.sync_playwright() as driver:
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield driver.chromium.launch(executable_path=path, args=[only_loopback])


@pytest.fixture
def show(browser, tmp_path):
    def open_page(html, **settings):
        (tmp_path / "page.html").write_text(html, encoding="utf-8")
        page = browser.new_page(**settings)
        page.goto((tmp_path / "page.html").as_uri())
        return page

    yield open_page
    for context in browser.contexts:
        context.close()


@pytest.mark.parametrize("kind", ["audit", "matrix"])
def test_markup_stays_text_even_without_the_policy_and_fits_a_phone(show, marked_up, markup, listener, kind):
    html = render(marked_up, "html") if kind == "audit" else as_html(from_reports([marked_up], MatrixScope()))
    page = show(html, bypass_csp=True, viewport={"width": 320, "height": 640})
    assert page.evaluate(OVERFLOW) == 0
    page.locator(".open, .cell").first.click()
    assert markup in page.locator(":popover-open h2").inner_text()
    assert page.evaluate(OVERFLOW) == 0
    assert page.title() != "ran"
    assert page.locator("script, img, [src], [href]").count() == 0
    assert not listener.log


def test_the_policy_stops_what_escaping_would_miss(show, report, markup, listener):
    unescaped = render(report, "html").replace("<main>", f"<main>{markup}")
    assert show(unescaped).title() != "ran"
    assert not listener.log
    assert show(unescaped, bypass_csp=True).title() == "ran"
    assert listener.log
    listener.log.clear()


def test_the_keyboard_opens_and_closes_evidence_without_scripts(show, report):
    page = show(render(report, "html"), java_script_enabled=False)
    evidence = page.locator("#row-1")
    assert not evidence.is_visible()
    for _ in range(page.locator("main > .finding summary").count() + 1):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert evidence.is_visible()
    assert "cudart64_12.dll" in evidence.inner_text()
    page.keyboard.press("Escape")
    assert not evidence.is_visible()


def test_the_matrix_reads_in_light_and_dark_and_without_colour(show):
    page = show(as_html(from_catalogue(load_catalogue(), MatrixScope())), viewport={"width": 360, "height": 640})
    assert page.evaluate(OVERFLOW) == 0
    borders = "each => [...new Set(each.map(cell => getComputedStyle(cell).borderStyle))]"
    assert page.locator(".cell.declared").evaluate_all(borders) == ["dashed"]
    assert page.locator(".cell:not(.declared)").evaluate_all(borders) == ["solid"]
    assert all("✕" in text for text in page.locator(".cell.bad").all_inner_texts())
    page.locator(".cell.bad").first.click()
    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert page.evaluate(CONTRAST) >= 4.5
    assert len(backgrounds) == 2
