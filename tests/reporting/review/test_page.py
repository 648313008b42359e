import json
import re
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from cxr_curriculum.reporting.pages.review.keys import Key, read_keys
from cxr_curriculum.reporting.pages.review.page import as_prose, render_page
from tests.browser import BROWSERS, SCREENS, is_chromium, on_screen, open_page
from tests.reporting.review.made_up import RELEASE, issue, saved

expect.set_options(timeout=60_000)

NOON = datetime(2025, 3, 1, 12, tzinfo=UTC)
AWKWARD = ["</script><script>throw 1</script> <!-- <img src=x>", "=1+1", "50% & _x_ {{ 7*7 }} &amp; é"]


def render(key):
    return render_page(key, {screen.study_id: [] for screen in key.screens})


def with_screens(key, screens):
    return Key(**key.model_dump() | {"screens": screens})


@pytest.fixture(scope="module", params=BROWSERS)
def opened(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    key = issue(folder, studies=range(3))
    screens = [s.model_dump() | {"left": text, "right": ""} for s, text in zip(key.screens, AWKWARD, strict=True)]
    key = with_screens(key, screens)
    (folder / "ann.html").write_text(render(key), encoding="utf-8")
    with open_page(folder / "ann.html", request.param) as page:
        page.clock.install(time=NOON - timedelta(hours=1))
        page.clock.pause_at(NOON)
        yield key, page, page.url


def start(page, url, storage=None):
    page.evaluate("kept => { onbeforeunload = null; localStorage.clear(); Object.assign(localStorage, kept) }", storage)
    page.clock.set_system_time(NOON)
    page.goto(url)
    rate(page, ["Enter"])
    return page


@pytest.fixture
def page(opened):
    return start(*opened[1:])


def rate(page, keys):
    for key in keys:
        page.keyboard.press(key)
        page.clock.run_for(2000)


def load(page, content):
    page.set_input_files("#file", {"name": "a.json", "mimeType": "", "buffer": json.dumps(content).encode()})


def choices(page):
    return page.evaluate("choices")


def warns_on_leaving(page):
    """Whether the page asks the browser to warn. It is then reloaded."""
    warns = not page.evaluate("dispatchEvent(new Event('beforeunload', {cancelable: true}))")
    page.evaluate("onbeforeunload = null")
    page.reload()
    return warns


def save(page, button="#save"):
    if not is_chromium(page):  # Playwright hears nothing of a blob that Firefox downloads
        page.evaluate(
            "() => { const make = URL.createObjectURL; URL.createObjectURL = blob => make(window.made = blob) }"
        )
        page.click(button)
        return json.loads(page.evaluate("made.text()"))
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


def test_choices_survive_a_reload_and_leaving_warns_until_they_are_in_a_file(page):
    assert not warns_on_leaving(page)
    rate(page, ["Enter"])
    page.dblclick("[data-choice=left]")
    page.clock.run_for(2000)
    assert page.text_content("#unsaved") == "1 not saved to a file" and warns_on_leaving(page)
    assert page.text_content("#position") == "Study 2 of 3"
    rate(page, ["Escape"])
    assert save(page)["choices"] == ["left", None, None]
    page.click("#found")
    assert "Still unrated: 2" in page.text_content("#notice") and not warns_on_leaving(page)
    rate(page, ["Escape", "ArrowLeft", "2"])
    assert choices(page) == ["tie", None, None] and warns_on_leaving(page)


def test_the_last_study_leads_back_to_a_skipped_one(page):
    page.select_option("#jump", index=2)
    rate(page, "3")
    assert page.text_content("#position") == "Study 1 of 3" and page.is_hidden("#finished")


@pytest.mark.parametrize("gaps", [[100], [450], [900], [500, *[200] * 7]], ids=str)
def test_a_doubled_key_or_a_held_one_whose_repeats_are_unmarked_rates_one_study(page, gaps):
    page.keyboard.press("1")
    for gap in gaps:
        page.clock.run_for(gap)
        page.keyboard.press("1")
    page.clock.run_for(2000)
    rate(page, "3")
    assert choices(page) == ["left", "right", None]


@pytest.mark.parametrize("key", ["1", "Enter"])
def test_a_held_key_rates_one_study(page, key):
    page.focus("[data-choice=left]")
    for _ in range(3):
        page.keyboard.down(key)
        page.clock.run_for(2000)
    page.keyboard.up(key)
    assert choices(page) == ["left", None, None]


def test_a_quick_correction_stands_and_rates_no_other_study(page):
    rate(page, "22")
    for key in "13":
        page.keyboard.press(key)
        page.clock.run_for(200)
    page.clock.run_for(2000)
    assert choices(page) == ["tie", "tie", "right"] and page.is_visible("#finished")


def test_space_after_a_click_presses_nothing(page):
    page.click("[data-choice=left]")
    page.clock.run_for(2000)
    rate(page, ["Space"])
    page.click("#back")
    page.click("#forward")
    rate(page, ["Space"])
    assert choices(page) == ["left", None, None] and page.text_content("#position") == "Study 2 of 3"


def test_a_slow_double_tap_on_the_welcome_rates_nothing_and_the_warning_clears(page):
    asked, below = page.text_content("#question"), page.locator("[data-choice=tie]").bounding_box()
    page.click("#help")
    page.click("#start")
    page.clock.run_for(900)
    page.mouse.click(below["x"] + 9, below["y"] + 9)
    assert choices(page) == [None] * 3 and page.text_content("#question").startswith("Too quick")
    page.clock.run_for(2000)
    assert page.text_content("#question") == asked


def test_choices_are_not_saved_until_the_rater_has_found_the_file(page):
    rate(page, "1")
    page.evaluate("() => { HTMLAnchorElement.prototype.click = () => {} }")  # as when a download is blocked
    page.click("#save")
    assert page.text_content("#unsaved") == "1 not saved to a file" and warns_on_leaving(page)


def test_the_number_row_of_a_french_keyboard_rates(page):
    for key, code in (("&", "Digit1"), ("é", "Digit2"), ('"', "Digit3")):
        page.dispatch_event("body", "keydown", {"key": key, "code": code})
        page.clock.run_for(2000)
    assert choices(page) == ["left", "tie", "right"]


def test_keys_and_a_double_tap_zoom(page):
    def scale():
        return page.locator("#images").bounding_box()["width"] / page.locator("#frame").bounding_box()["width"]

    page.keyboard.press("+")
    assert scale() == pytest.approx(1.5)
    page.keyboard.press("-")
    page.dblclick("#frame")
    assert scale() == pytest.approx(2.5)


def test_the_later_choice_stands_whether_it_is_the_files_or_the_browsers(opened, page):
    rate(page, "11")
    times = ["2025-03-01T13:00:00.000Z", "2025-03-01T11:00:00.000Z", "2025-03-01T11:00:00.000Z"]
    file = saved(opened[0], ["right", "right", "tie"]) | {"saved": times[0], "times": times}
    load(page, file)
    expect(page.locator("#notice")).to_contain_text("now stands for study 1. This browser's choice stands for study 2")
    assert choices(page) == ["right", "left", "tie"]
    rate(page, "2")  # on a clock that is behind the file's
    load(page, file)
    expect(page.locator("#notice")).to_contain_text("This browser's choice stands for studies 1, 2")
    assert save(page)["times"][0] == "2025-03-01T13:00:00.001Z"


@pytest.mark.parametrize(
    ("answer", "result"), [("file", ["tie", "tie"]), ("browser", ["left", "tie"]), ("", ["left", None])]
)
def test_the_rater_is_asked_when_a_file_does_not_time_its_choices(opened, page, answer, result):
    rate(page, "1")
    load(page, saved(opened[0], ["tie", "tie", None]) | {"saved": "2025-03-01T13:00:00.000Z"})
    page.click(f"#dispute [value='{answer}']")
    expect(page.locator("#notice" if answer else "#refusal")).to_contain_text("a.json")
    assert choices(page)[:2] == result


def test_the_page_says_whose_it_is_and_refuses_anothers_file(opened, page):
    rate(page, "1")
    page.evaluate("onbeforeunload = null")
    page.goto(f"{opened[2]}?opened-again")
    expect(page.locator("#welcome h1")).to_be_visible()
    assert page.text_content("#welcome h1") == "This page is for ann"
    load(page, saved(opened[0], ["tie"] * 3) | {"page": "bo-1"})
    expect(page.locator("#refusal")).to_have_text("a.json is bo's, and this page is ann's. Nothing was changed.")
    page.clock.run_for(2000)
    rate(page, "3")
    assert page.is_visible("#refusal")
    assert choices(page) == ["left", None, None]


def test_the_releases_files_and_browser_storage_still_load(opened, page, tmp_path):
    storage = json.loads((RELEASE / "local_storage.json").read_text())
    for name, key in read_keys(RELEASE).items():
        (tmp_path / f"{name}.html").write_text(render(key), encoding="utf-8")
        start(page, (tmp_path / f"{name}.html").as_uri(), storage)
        if key.rater == "ann":
            page.set_input_files("#file", RELEASE / f"ratings/ratings-{name}.json")
            expect(page.locator("#status")).to_have_text("4 of 4 rated")
        assert choices(page) == json.loads((RELEASE / f"ratings/ratings-{name}.json").read_text())["choices"]


@pytest.mark.parametrize(("screen", "sideways"), [*((each, False) for each in SCREENS), ("phone", True)])
def test_all_fits_the_screen_and_a_finger_hits_every_target(page, screen, sideways):
    measure = "all => all.map(one => one.getBoundingClientRect().toJSON())"
    with on_screen(page, screen, sideways):
        boxes = page.eval_on_selector_all(":is(header, main) :is(button, input, select):not(nav *), #rater", measure)
        assert page.text_content("#rater") == "Rater: ann"
        assert page.locator("#frame").bounding_box()["height"] >= 250
    width, height = SCREENS[screen][:: -1 if sideways else 1]
    assert all(box["left"] >= 0 and box["right"] <= width and box["bottom"] <= height for box in boxes)
    is_touched = screen != "laptop" and is_chromium(page)
    assert not is_touched or all(min(box["width"], box["height"]) >= 44 for box in boxes[1:])


def test_fingers_zoom_and_pan_and_the_next_study_is_shown_whole(page):
    def gesture(*steps):
        for kind, places in zip(("touchStart", "touchMove", "touchEnd"), (*steps, ()), strict=True):
            points = [{"x": x, "y": 500, "id": finger} for finger, x in enumerate(places)]
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        box = page.locator("#images").bounding_box()
        return box["x"], box["width"]

    if not is_chromium(page):
        pytest.skip("only Chromium emulates fingers")
    with on_screen(page, "tablet") as session:
        assert gesture((350, 450), (250, 550)) == pytest.approx((400 - 3 * 400, 3 * 820), abs=1)
        assert gesture((400,), (500,)) == pytest.approx((-700, 3 * 820), abs=1)
        assert gesture((20,), (800,))[0] == 0
        rate(page, "1")
        assert page.locator("#images").bounding_box()["width"] == 820


def test_a_browser_that_keeps_nothing_says_so_and_still_saves(page):
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full') } }")
    page.keyboard.press("3")
    expect(page.locator("#notice")).to_contain_text("does not keep your progress")
    assert save(page)["choices"] == ["right", None, None]
