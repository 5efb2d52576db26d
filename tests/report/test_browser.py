"""The page as Chromium shows it."""

import json
import shutil

import pytest

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# Boxes of text include the space above and below the letters, so they are trimmed.
MISPLACED_TEXT = """() => [...document.querySelectorAll("figure svg")].flatMap(svg => {
    const frame = svg.getBoundingClientRect(), faults = [];
    const boxes = [...svg.querySelectorAll("text")].map(text => {
        const r = text.getBoundingClientRect(), d = Math.min(r.width, r.height) * 0.15;
        return {text: text.textContent,
                l: r.left + d, r: r.right - d, t: r.top + d, b: r.bottom - d};
    });
    boxes.forEach((a, k) => {
        if (a.l < frame.left || a.r > frame.right || a.t < frame.top || a.b > frame.bottom)
            faults.push(`cut off: ${a.text}`);
        for (const b of boxes.slice(k + 1))
            if (a.l < b.r && b.l < a.r && a.t < b.b && b.t < a.b)
                faults.push(`overlap: ${a.text} | ${b.text}`);
    });
    return faults.map(fault => `${svg.closest("figure").dataset.name}: ${fault}`);
})"""


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs Chromium on PATH (on Debian: apt-get install chromium)")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser):
    with browser.new_page(viewport={"width": 1280, "height": 800}, offline=True) as page:
        yield page


def visit(page, path):
    """Open the page, and return what it asked for and complained of."""
    events = []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", lambda error: events.append(str(error)))
    page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
    page.goto(path.as_uri())
    return [event for event in events if event != path.as_uri()]


def saved(results):
    return json.loads((results.folder / "results.json").read_bytes())


def assert_facts_match(section, entry, keys):
    facts = {
        d.get_attribute("data-key"): d.inner_text() for d in section.locator("[data-key]").all()
    }
    assert list(facts) == keys
    for key, text in facts.items():
        value = entry
        for step in key.split("."):
            value = value[step]
        if text.endswith("%"):
            assert float(text[:-1]) == pytest.approx(100 * value, abs=0.0501), key
        else:
            assert float(text) == pytest.approx(value, rel=0.05), key


@pytest.mark.parametrize("study", ["single", "group", "crossed", "ridge"])
def test_the_page_alone_asks_for_nothing_and_fits_every_screen(page, study, request, tmp_path):
    alone = tmp_path / "report.html"
    shutil.copy(request.getfixturevalue(study).folder / "report.html", alone)
    assert visit(page, alone) == []
    assert page.locator("script").count() == 0
    assert page.locator("figure svg").count() > (3 if study == "ridge" else 10)
    assert page.evaluate(MISPLACED_TEXT) == []
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width


def test_a_page_that_asks_for_something_would_be_caught(page, tmp_path):
    (tmp_path / "bad.html").write_text("<img src='absent.png'><script>missing()</script>")
    events = " ".join(visit(page, tmp_path / "bad.html"))
    assert "absent.png" in events and "missing is not defined" in events


def test_the_first_screen_has_the_numbers_of_results_json(page, single):
    visit(page, single.folder / "report.html")
    (entry,) = saved(single)["analyses"]
    answer = page.locator(".answer")
    assert_facts_match(answer, entry, ["held_out.rate", "chance", "permutation.p_value"])
    assert f"{entry['best']['correct']} of {entry['tests']} test samples" in answer.inner_text()
    assert f"best of {entry['recipes']} recipes ({entry['best']['sensor']}," in answer.inner_text()
    box = answer.bounding_box()
    assert box["y"] + box["height"] < 800
    table = page.locator("[data-name=table-1]")
    row = dict(zip(*(table.locator(tag).all_inner_texts() for tag in ("th", "td")), strict=True))
    for heading, value in {
        "Successes": entry["best"]["correct"],
        "μ": entry["extreme"]["mean"],
        "σ": entry["extreme"]["sd"],
        "m": entry["permutation"]["mean"],
        "s": entry["permutation"]["sd"],
    }.items():
        assert float(row[heading]) == pytest.approx(value, abs=0.00501)


def test_many_subjects_open_with_the_group_and_link_to_each(page, group):
    visit(page, group.folder / "report.html")
    content = saved(group)
    keys = ["mean_rate", "mean_chance", "mean_test.standardized_t", "prevalence.estimate"]
    assert_facts_match(page.locator("section").first, content["groups"][0], keys)
    keys = ["held_out.rate", "chance", "permutation.p_value", "permutation.p_holm"]
    for entry in content["analyses"]:
        page.locator("[data-name=overview]").get_by_role("link", name=entry["name"]).click()
        assert page.locator(":target h2").inner_text().startswith(f"Subject {entry['name']}")
        assert_facts_match(page.locator(":target"), entry, keys)


def test_labels_are_shown_as_they_were_typed(page, single, labels):
    visit(page, single.folder / "report.html")
    cells = page.locator("[data-name=classes] td").all_text_contents()
    assert set(labels) <= set(cells)
    assert page.locator("h1").inner_text().startswith("../<b>$x_1$</b>")
    ticks = " ".join(page.locator("[data-name=confusion] text").all_text_contents())
    assert all(text in ticks for text in ("$x_1$", "=SUM(A1)", "../x", "<script>", "巴黎"))
