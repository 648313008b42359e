import json
import re

import pytest
from playwright.sync_api import expect

from cxr_curriculum.reporting.review.keys import Key
from cxr_curriculum.reporting.review.page import as_prose, render_page
from tests.browser import open_page
from tests.reporting.review.made_up import issue, saved

expect.set_options(timeout=60_000)

AWKWARD = ["</script><script>throw 1</script> <!-- <img src=x>", "=1+1", "50% & _x_ {{ 7*7 }} &amp; é"]


def render(key):
    return render_page(key, {screen.study_id: [] for screen in key.screens})


def with_screens(key, screens):
    return Key(**key.model_dump() | {"screens": screens})


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    key = issue(folder, studies=range(3))
    screens = [s.model_dump() | {"left": text, "right": ""} for s, text in zip(key.screens, AWKWARD, strict=True)]
    key = with_screens(key, screens)
    (folder / "ann.html").write_text(render(key), encoding="utf-8")
    with open_page(folder / "ann.html") as page:
        yield key, page


@pytest.fixture
def page(opened):
    _, page = opened
    page.evaluate("window.onbeforeunload = null; localStorage.clear()")
    page.reload()
    page.click("#start")
    return page


def save(page, button="#save"):
    with page.expect_download() as download:
        page.click(button)
    return json.loads(download.value.path().read_text())


def test_tokens_read_as_sentences():
    assert as_prose("no effusion . tube is 3.5 cm above .") == "No effusion. Tube is 3.5 cm above."


def test_the_page_is_the_same_whichever_model_and_side_the_key_names(tmp_path):
    key = issue(tmp_path)
    other = with_screens(key, [screen.model_dump() | {"cmcl_side": "left", "model": "nic"} for screen in key.screens])
    assert render(key).replace(key.page, other.page) == render(other)
    assert not re.search("cmcl|baseline|curriculum|hlstm|iu_xray", render(key), re.IGNORECASE)


def test_reports_stay_text(page):
    for text in AWKWARD:
        assert page.text_content("#left-report") == text
        page.keyboard.press("ArrowRight")


def test_choices_survive_a_reload_and_can_be_changed(page):
    page.dblclick("[data-choice=left]")
    expect(page.locator("#position")).to_have_text("Study 2 of 3")
    page.reload()
    expect(page.locator("#position")).to_have_text("Study 2 of 3")
    assert save(page)["choices"] == ["left", None, None]
    expect(page.locator("#notice")).to_contain_text("Still unrated: 2")
    page.click("#back")
    expect(page.locator("[aria-pressed=true]")).to_contain_text("Left")
    page.keyboard.press("2")
    assert save(page)["choices"] == ["tie", None, None]


def test_the_last_study_leads_back_to_a_skipped_one(page):
    page.click("#progress button >> nth=2")
    page.keyboard.press("3")
    expect(page.locator("#position")).to_have_text("Study 1 of 3")
    expect(page.locator("#finished")).to_be_hidden()


def test_only_this_pages_file_continues_the_work(opened, page, tmp_path):
    content = saved(opened[0], ["tie", "right", None])
    for name, page_id, notice in [("a.json", "bo-1", "Nothing was changed"), ("b.json", content["page"], "Loaded")]:
        (tmp_path / name).write_text(json.dumps(content | {"page": page_id}))
        page.set_input_files("#file", tmp_path / name)
        expect(page.locator("#notice")).to_contain_text(notice)
    page.keyboard.press("1")
    assert save(page, "#save-finished")["choices"] == ["tie", "right", "left"]


def test_a_browser_that_keeps_nothing_says_so_and_still_saves(page):
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full') } }")
    page.keyboard.press("3")
    expect(page.locator("#notice")).to_contain_text("does not keep your progress")
    assert save(page)["choices"] == ["right", None, None]
