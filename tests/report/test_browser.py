"""The page as Chromium shows it."""

import io
import json
import re
import shutil
import unicodedata
from pathlib import Path
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect, sync_playwright
from pypdf import PdfReader

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
STUDIES = [
    *("single", "default", "ridge", "group", "left_out", "crossed", "sentences", "speech"),
    *("null", "failed", "failed_group"),
]
DEAD_LINKS = """() => [...document.querySelectorAll("a, .card use")]
    .map(link => link.getAttribute("href") ?? link.outerHTML)
    .filter(to => !/^(data|blob):/.test(to))
    .filter(to => to[0] != "#" || !document.getElementById(to.slice(1)))"""
CUT_OFF = """() => [...document.querySelectorAll(".scroll, .card, figure")]
    .filter(part => part.scrollWidth > part.clientWidth + 1)
    .map(part => part.textContent.slice(0, 80))"""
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


def mailed(results, folder):
    return Path(shutil.copy(results.folder / "report.html", folder))


def printed(page):
    """The letters and digits of the PDF's text, which breaks lines where it likes."""
    return bare(" ".join(sheet.extract_text() for sheet in PdfReader(io.BytesIO(page.pdf())).pages))


def bare(text):
    return re.sub("[^A-Za-z0-9]", "", unicodedata.normalize("NFKC", text))


@pytest.mark.parametrize("study", STUDIES)
def test_the_page_alone_has_no_dead_link_fits_every_screen_and_prints_whole(
    page, study, request, tmp_path
):
    results = request.getfixturevalue(study)
    assert visit(page, mailed(results, tmp_path)) == []
    assert page.evaluate(DEAD_LINKS) == []
    text = printed(page)
    assert all(bare(name) in text for each in results.outlines for name in each.class_names)
    assert "permutations199" in text  # The config, which is folded.
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    assert page.locator("figure svg").count() > 3
    assert page.evaluate(MISPLACED_TEXT) == []
    for width in (1280, 380, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width
        assert page.evaluate(CUT_OFF) == []


def test_figures_and_tables_download_from_the_page_itself(page, single, tmp_path):
    visit(page, mailed(single, tmp_path))

    def download(name):
        with page.expect_download() as started:
            page.locator(f"[data-name={name}] a[download]").click()
        return started.value.path().read_bytes()

    (table,) = single.folder.glob("tables/*/report-classes.csv")
    (figure,) = single.folder.glob("figures/*/confusion.svg")
    assert download("classes") == table.read_bytes()
    got, kept = (
        ElementTree.fromstring(svg) for svg in (download("confusion"), figure.read_bytes())
    )
    assert got.attrib == kept.attrib
    assert [part.tag for part in got.iter()] == [part.tag for part in kept.iter()]
    assert "".join(got.itertext()).split() == "".join(kept.itertext()).split()


def test_without_script_the_page_reads_and_prints_and_shows_no_dead_link(
    browser, sentences, tmp_path
):
    with browser.new_page(java_script_enabled=False, offline=True) as page:
        visit(page, mailed(sentences, tmp_path))
        assert "were recognised" in page.locator(".verdict").first.inner_text()
        assert page.locator("a:not([href]):visible, input:visible").count() == 0
        text = printed(page)
    assert all(bare(name) in text for name in sentences.analysis().class_names)


def test_any_class_can_be_found_and_inspected(page, sentences):
    visit(page, sentences.folder / "report.html")
    link = page.locator("[data-name=classes] td a").first
    link.click()
    assert link.inner_text() in page.locator(".card:target b").inner_text()
    expect(page.locator(".card:target > svg")).to_be_visible()
    names = sentences.analysis().class_names
    page.locator("input").fill(names[-1].upper())
    matched = page.locator(".card:not(.unmatched) b").all_inner_texts()
    assert [text.split(". ", 1)[1] for text in matched] == [n for n in names if names[-1] in n]


def test_speech_shows_what_timing_explains_and_the_response_functions(page, speech):
    visit(page, speech.folder / "report.html")
    keys = ["held_out.rate", "chance", "permutation.p_value", "features.timing_only.rate"]
    assert_facts_match(page.locator(".answer").first, saved(speech)["analyses"][0], keys)
    for name in ("features", "responses", "response-map-1"):
        expect(page.locator(f"figure[data-name={name}] svg")).to_contain_text("envelope")


def test_each_subject_left_out_is_a_click_away(page, left_out):
    visit(page, left_out.folder / "report.html")
    for one in saved(left_out)["analyses"][0]["partitions"]["each"]:
        page.locator("[data-name=partitions]").get_by_role("link", name=one["tests"][0]).click()
        assert_facts_match(page.locator(":target"), one, ["held_out_rate", "chance", "corrected_p"])
        assert page.locator(":target [data-name=confusion]").count() == 1


def test_a_page_that_asks_for_something_would_be_caught(page, tmp_path):
    (tmp_path / "bad.html").write_text(
        "<img src='absent.png'><script>missing()</script><a href='#no'></a><a href='a.csv'></a>"
        "<div class='scroll' style='width: 9px; overflow: auto'>Wide</div>"
    )
    events = " ".join(visit(page, tmp_path / "bad.html"))
    assert "absent.png" in events and "missing is not defined" in events
    assert page.evaluate(DEAD_LINKS) == ["#no", "a.csv"] and page.evaluate(CUT_OFF) == ["Wide"]


def test_the_first_screen_has_the_numbers_of_results_json(page, single):
    visit(page, single.folder / "report.html")
    (entry,) = saved(single)["analyses"]
    answer = page.locator(".answer").first
    assert_facts_match(answer, entry, ["held_out.rate", "chance", "permutation.p_value"])
    assert f"{entry['best']['correct']} of {entry['tests']} test samples" in answer.inner_text()
    assert f"best of {entry['recipes']} recipes ({single.analysis().best})" in answer.inner_text()
    box = answer.bounding_box()
    assert box["y"] + box["height"] < 800
    table = page.locator("[data-name=table-1]")
    row = dict(zip(*(table.locator(tag).all_text_contents() for tag in ("th", "td")), strict=True))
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
    keys = ["mean_rate", "mean_chance", "permutation.p_value"]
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
    cards = page.locator(".card b").all_text_contents()
    assert {card.split(". ", 1)[1] for card in cards} == set(labels)
    (script,) = page.locator("script").all_text_contents()
    assert not any(label in script for label in labels)
    assert page.locator("h1").inner_text().startswith("../<b>$x_1$</b>")
    ticks = " ".join(page.locator("[data-name=confusion] text").all_text_contents())
    assert all(text in ticks for text in ("$x_1$", "=SUM(A1)", "../x", "<script>", "巴黎"))
