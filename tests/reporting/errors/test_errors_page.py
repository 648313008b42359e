import base64
import contextlib
import io

import numpy as np
import pytest
import yaml
from PIL import Image
from playwright.sync_api import expect

from tests.browser import BROWSERS, SCREENS, on_screen, open_page, printed_pages
from tests.reporting.errors.made_up import ODD_ID, configured, write_results
from tests.reporting.made_up_results import HOSTILE
from tests.scripts import script

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    with contextlib.chdir(folder := tmp_path_factory.mktemp("errors")):
        script("write_errors")(write_results(), folder / "errors.html")
    return folder / "errors.html"


@pytest.fixture(scope="module", params=BROWSERS)
def page(request, file):
    with open_page(file, request.param) as opened:
        yield opened


def texts(page, selector):
    return page.eval_on_selector_all(selector, "all => all.map(each => each.textContent)")


def ids(page):
    return texts(page, ".study h3 span")


def at(page, address):
    """The studies shown once this is typed after the address's `#`."""
    typed = "to => new Promise(done => { addEventListener('hashchange', () => done()); location.hash = to })"
    page.evaluate("history.replaceState(null, '', '#elsewhere')")
    page.evaluate(typed, address)
    return ids(page)


def travel(page, steps):
    page.evaluate(
        "steps => new Promise(done => { addEventListener('popstate', () => done()); history.go(steps) })", steps
    )


def view(page):
    return page.evaluate("Object.fromEntries(new FormData(document.forms[0]))"), texts(page, "#status"), ids(page)


def test_it_opens_on_the_trained_models_and_says_what_each_system_is(page):
    assert len(at(page, "")) == 20
    assert texts(page, ".study:first-child h4") == ["Reference", "CNN-HLSTM", "NIC"]
    meanings = dict(zip(texts(page, "#meanings dt"), texts(page, "#meanings dd"), strict=True))
    assert "other studies' images" in meanings["NIC, shuffled images"] and len(meanings) == 4
    at(page, "system=all")
    assert len(texts(page, ".study:first-child h4")) == 5


def test_the_wrong_side_is_an_error(page):
    assert at(page, "system=nic&finding=Pleural+Effusion&kind=right") == ["right"]
    assert at(page, "kind=severity") == ["grade"]
    assert at(page, "system=nic&kind=comparison") == at(page, "system=nic&kind=invented") == ["both"]
    assert texts(page, "mark") == ["Cardiomegaly.", "there is a pneumothorax .", "the lungs are unchanged ."]
    page.get_by_title("NIC: Pleural Effusion, 1 wrong side").click()
    assert ids(page) == ["side"] and texts(page, "mark.side") == ["large left pleural effusion ."]
    assert texts(page, ".study .finding") == ["Pleural Effusion", "Wrong side: Pleural Effusion (left, not right)"]


def test_back_forward_and_reload_keep_the_form_and_the_list_together(page):
    at(page, "")
    views = [view(page)]
    for act in (
        lambda: page.click("#next"),
        lambda: page.select_option("[name=system]", "nic"),
        lambda: page.select_option("[name=order]", "worst"),
        lambda: page.locator("[name=search]").press_sequentially("eff"),
        lambda: page.click(".study h3 a"),
    ):
        act()
        views.append(view(page))
        assert views[-1] != views[-2]
    page.reload()
    assert view(page) == views[-1] and ids(page) == ["side"]
    for earlier in views[-2::-1]:
        travel(page, -1)
        assert view(page) == earlier
    travel(page, 1)
    assert view(page) == views[1] and "21 to 40" in views[1][1][0]


def test_a_system_leads_to_its_test_set_and_a_stale_address_says_what_it_lacks(page):
    at(page, "system=git-mv")
    assert page.input_value("[name=set]").startswith("git-mv") and page.is_hidden("#notice")
    assert len(at(page, "system=gone&study=<b>&page=99&kind=constructor")) == 5
    assert texts(page, "#notice")[0].endswith("system “gone”, kind “constructor”, study “<b>”.")


def test_search_and_order(page):
    assert at(page, "search=Study+4") == ["4", "40"]
    assert at(page, "search=wrong+SIDE:+pleural") == ["side"]
    assert at(page, "search=🫁+right+pneumo") == at(page, "search=<SCRIPT>") == [ODD_ID]
    assert texts(page, ".text")[0].startswith(HOSTILE) and texts(page, "mark") == ["🫁 Right pneumothorax."]
    assert at(page, "shortest=3&longest=3") == ["both"]
    assert at(page, "system=nic&other=cnn_hlstm&metric=errors&order=behind")[0] == "both"


def test_an_image_enlarges(page):
    at(page, "study=grade")
    page.click(".images button")
    image = page.locator("#enlarged img")
    content = base64.b64decode(image.get_attribute("src").partition(",")[2])
    assert np.asarray(Image.open(io.BytesIO(content)))[0, 0] == 45 and image.bounding_box()["height"] > 600
    page.keyboard.press("Escape")
    expect(image).to_be_hidden()


def test_chosen_studies_outlast_filters_and_give_a_figures_settings(page):
    at(page, "system=nic&kind=missed")
    page.locator(".study input").last.click()
    page.select_option("[name=kind]", "side")
    page.click(".study input")
    page.reload()
    figure = configured(**yaml.safe_load(page.text_content("#config"))["example_figures"]).example_figures["chosen"]
    assert (figure.studies, figure.systems) == ((ODD_ID, "side"), ("nic",))


def test_no_screen_cuts_anything_off(page):
    at(page, "system=all&chosen=side")
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    overflow = """[...document.querySelectorAll("html, table, td, td a, img, .report")].filter(each =>
        each.getBoundingClientRect().right > innerWidth + 1 || each.scrollWidth > each.clientWidth + 1).length"""
    for screen in SCREENS:
        with on_screen(page, screen):
            assert page.evaluate(overflow) == 0, screen


def test_print_is_short_and_holds_the_closed_sections_and_the_filters(page):
    at(page, "system=all&order=worst")
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = false)")
    sheets = printed_pages(page)
    assert len(sheets) <= 4
    for words in ("1 wrong side", "curriculum", "Order: Worst first", "generated demo data"):
        assert words in sheets[0]
