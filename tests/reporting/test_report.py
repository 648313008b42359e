import base64
import contextlib
import io
import re
import subprocess

import numpy as np
import polars as pl
import pytest
from PIL import Image

from cxr_curriculum.config.reading import load_config
from cxr_curriculum.pipeline.figures import CMCL_FIGURES
from cxr_curriculum.plan.figures import FULL_CMCL
from cxr_curriculum.plan.report import report_plan
from cxr_curriculum.plan.scores import table_plan
from cxr_curriculum.reporting.pages.report.answers import Answer, Difference, answers_of, summaries
from cxr_curriculum.reporting.pages.report.cautions import cautions
from cxr_curriculum.reporting.pages.report.examples import marked
from cxr_curriculum.reporting.pages.report.tables import parse_table
from cxr_curriculum.reporting.tables.layout import Grid, Layout
from cxr_curriculum.reporting.tables.markdown import to_markdown
from cxr_curriculum.reporting.tables.pairs import CHANGE
from cxr_curriculum.reporting.tables.stored import StoredTable
from cxr_curriculum.storage import read_json, write_json, write_table
from tests.browser import BROWSERS, SCREENS, is_chromium, on_screen, open_page
from tests.reporting import made_up_results as made_up
from tests.reporting.made_up_results import HOSTILE, REFERENCES
from tests.scripts import script

SETTINGS = {"scoring": {"resamples": 100}}
CONSTANT = ["the lungs are clear ."] * 4
WITH_TEXT = (*(name for name in CMCL_FIGURES if name.startswith("extremes")), "attention_co_attention")
WITH_PATHS = {
    "report": {"include": ["extremes_d3", "gitcxr_examples"]},
    "encoder": {"weights": "/home/dr_x/{run1}<b>"},
    "labeller": {"bert": "dr_x"},
    "experiments": {"mine": {"like": "git-mv", "grid": {"weights": ["dr_x/a", "~/dr_x/b"]}}},
    "extensions": {"predictions": {"theirs": {"file": "dr_x.csv"}}, "difficulties": {"hard": {"file": "dr_x/d.csv"}}},
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Real tables of made-up scores. Figures that would hold text are 2 pixels wide, and the others 1."""
    folder, config = tmp_path_factory.mktemp("project"), load_config(SETTINGS)
    with contextlib.chdir(folder):
        work = made_up.write_runs(config)
        write_json({"description": "{run1}<b>, frozen"}, work / "encoder/encoder.json")
        for name in ("table4", "controls"):
            plan = table_plan(config, name, "demo")
            written = {row.system: REFERENCES if row.system == FULL_CMCL else CONSTANT for row in plan.datasets[0].rows}
            made_up.write_training(plan)
            write_table(made_up.scores(written), plan.datasets[0].scores)
            for system, reports in written.items():
                write_table(made_up.predictions(reports), work / "runs" / system / "seed0/predictions.parquet")
            files = (work / "tables" / f"{name}.{suffix}" for suffix in ("csv", "md", "tex"))
            script("tabulate_scores")(plan, config.scoring, *files)
        pair = {"cnn_hlstm": work / "runs/cnn_hlstm", FULL_CMCL: work / "runs" / FULL_CMCL}
        files = [run / "seed0/predictions.parquet" for run in pair.values()]
        examples = work / "tables/gitcxr_examples.csv"
        script("choose_examples")(work / "scores/table4.parquet", files, list(pair), examples, 0, made_up.DEMO)
        kept = read_json(provenance := work / "runs/cnn_hlstm/seed0/provenance.json")
        write_json(kept | {"kept": {"code_digest": "n3w", "date": "2026-01-02"}}, provenance)
        (work / "figures").mkdir()
        Image.new("L", (3, 1)).save(work / "figures/validation_curves.paper.png")
        for name in (*CMCL_FIGURES, "attention_co_attention", "gitcxr_figure3", "my_own_notes"):
            Image.new("L", (1 + (name in WITH_TEXT or name == "my_own_notes"), 1)).save(work / f"figures/{name}.png")
    return folder


def write_page(project, name, settings=None, shareable=False):
    with contextlib.chdir(project):
        plan = report_plan(load_config(SETTINGS | (settings or {})), "demo", shareable=shareable)
        script("write_report")(plan, project / name)
    return project / name


@pytest.fixture(scope="module")
def report(project):
    return write_page(project, "report.html")


@pytest.fixture(scope="module", params=BROWSERS)
def page(report, request):
    with open_page(report, request.param) as opened:
        yield opened


def test_published_figures_stand_apart_from_measured_ones(page):
    def cell(kind, setting, column):
        rows = page.locator(f"#table4 div.{kind} tr", has=page.get_by_role("rowheader", name=setting, exact=True))
        return rows.locator(f'[data-label="{column}"]').inner_text()

    assert cell("published", "Baseline", "BLEU-4") == "0.131"
    assert cell("measured", "(g) = CMCL", "BLEU-4").startswith("1.000")
    assert page.inner_text("#table4 .published h4").startswith("Not measured here")
    assert cell("measured", "Baseline", "Distinct") == "0.250"
    assert page.locator("#controls th", has_text="Constant").count() > 0


def test_warnings_name_their_cases(page):
    found = {each.locator("h3").inner_text(): each.inner_text() for each in page.locator(".caution").all()}
    assert {"Demo data", "Stand-in labeller", "Stand-in encoder", "One seed"} < set(found)
    assert "table4: Baseline; (a); (b); (c); (d); (e); (f); (h); (i); (j)" in found["Collapsed output"]
    assert found["Starved curriculum"].endswith("steps.\nCMCL, seed 0: d4 got 0 of 120 steps")
    assert "T is 2 of 120 steps (1.7%)" in found["Very short curriculum"]
    assert "BLEU-4 of Baseline is +0.000 against a constant report" in found["A control is not beaten"]


def test_an_example_has_its_images_and_three_reports_with_abnormal_sentences_marked(page):
    example = page.locator(".example", has_text="Study ZQ2").first
    assert example.locator("dd").all_inner_texts() == [REFERENCES[2], CONSTANT[2], REFERENCES[2]]
    assert example.locator("mark").all_inner_texts() == ["The heart is large.", "Zebroid opacity at the left base."] * 2
    for study in (example, page.locator(".example", has_text="ZQ2").last):
        sources = [image.get_attribute("src").partition(",")[2] for image in study.locator("img").all()]
        assert [np.asarray(Image.open(io.BytesIO(base64.b64decode(each))))[0, 0] for each in sources] == [90, 110]


def test_reports_stay_text(page):
    assert page.locator("script").count() == 0
    assert page.locator(".example", has_text="Study ZQ1").locator("dd").first.inner_text().startswith(HOSTILE)


def test_every_figure_loads_and_those_merely_found_say_so(page):
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.locator("img.plot").count() == len(CMCL_FIGURES) + 2
    assert "as last built" in page.inner_text("#gitcxr_figure3")
    assert "as last built" not in page.inner_text("#validation_curves")


def assert_nothing_is_cut_off(page):
    overflow = """[...document.querySelectorAll("html, table, td, img")].filter(each =>
        each.getBoundingClientRect().right > innerWidth + 1 || each.scrollWidth > each.clientWidth + 1).length"""
    for screen in SCREENS:
        with on_screen(page, screen):
            assert page.evaluate(overflow) == 0, screen
    if not is_chromium(page):
        return
    before = page.viewport_size
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 718, "height": 1000})  # A4, within its margins
    assert page.evaluate(overflow) == 0, "print"
    page.emulate_media(media="screen")
    page.set_viewport_size(before)


def test_print_has_what_is_folded_on_the_screen(page):
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = false)")
    assert not page.get_by_text("d1ge57").is_visible()
    printed = subprocess.run(["pdftotext", "-", "-"], input=page.pdf(), capture_output=True, check=True).stdout.decode()
    assert all(text in printed for text in ("d1ge57", "Tested against", "generated demo data", "Against Baseline, (j)"))
    page.get_by_text("Data, scoring and versions").click()
    assert page.get_by_text("d1ge57").is_visible()


def test_a_phone_gets_a_figures_narrow_version(page):
    with on_screen(page, "phone"):
        page.wait_for_function("() => document.querySelector('#validation_curves img').naturalWidth == 3")
    page.wait_for_function("() => document.querySelector('#validation_curves img').naturalWidth == 1")


def test_an_answer_links_to_its_two_systems_on_the_errors_page(page):
    assert page.locator("a.errors").first.get_attribute("href") == f"errors.html#system={FULL_CMCL}&other=cnn_hlstm"


def test_links_lead_somewhere_and_no_screen_cuts_off_a_table(page):
    assert page.evaluate(
        "[...document.links].every(link => link.pathname.endsWith('/errors.html') || document.querySelector(link.hash))"
    )
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert_nothing_is_cut_off(page)


def test_the_page_opens_with_the_answers_and_defines_its_words(page):
    change, constant, image = page.locator("main > section:first-child .question").all_text_contents()
    assert "All 10 comparisons" in change and "Against Baseline, CMCL differs" in change and "is better" not in change
    assert "Too few patients to tell. Against a constant report, Baseline" in constant
    assert "Against itself with shuffled images, CMCL differs in these runs by BLEU-4 +" in image
    assert "Add the row cnn_hlstm-d1.shuffled" in page.inner_text("main > section:last-child") and "row" not in image
    assert "ROUGE-L: The longest sequence" in page.inner_text("#answers")
    assert "CMCL: Competence-based" in change and "CMCL:" not in constant and "(g)" not in page.inner_text("#answers")
    assert "4 reports of 4 patients of demo. Their findings were read by the labeller “rules”" in page.inner_text(
        "#answers"
    )
    assert "Encoder: {run1}<b>, frozen" in page.inner_text("#table4")


def test_a_model_is_tested_against_its_controls_whatever_the_tables_baseline(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = ["cnn_hlstm", "nic", "nic.shuffled", "constant"]
    config = load_config(SETTINGS | {"tables": {"mine": {"rows": rows, "against": "cnn_hlstm"}}})
    write_json({"description": "x"}, config.work_folder("demo") / "encoder/encoder.json")
    plan, references = table_plan(config, "mine", "demo"), REFERENCES * 5
    written = {row.system: CONSTANT * 5 for row in plan.datasets[0].rows}
    made_up.write_training(plan)
    scores = made_up.scores(written | {"nic": references, "nic.shuffled": references}, references)
    write_table(pl.concat([scores, scores.with_columns(seed=1)]), plan.datasets[0].scores)
    script("tabulate_scores")(plan, config.scoring, *(tmp_path / name for name in ("t.csv", "t.md", "t.tex")))
    change, constant, image = summaries([answers_of(StoredTable.read(plan, tmp_path / "t.csv"))])
    same = "No difference larger than 0.000 in BLEU-4, 0.000 in ROUGE-L, 0.000 in F1 abnormal"
    assert constant.verdicts == {same: ["CNN-HLSTM"], "Yes": ["NIC"]}
    assert constant.answers[1].differences[0].size == pytest.approx(change.answers[0].differences[0].size, abs=1e-6)
    assert image.verdicts == {same: ["NIC"]}
    assert "`cnn_hlstm.shuffled`" in image.missing[0] and not constant.missing


def test_the_image_gain_answers_whether_the_image_is_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = ["cnn_hlstm", "nic", "nic.shuffled", "co_attention", "constant"]
    config = load_config(SETTINGS | {"tables": {"mine": {"rows": rows, "against": "cnn_hlstm"}}})
    write_json({"description": "x"}, config.work_folder("demo") / "encoder/encoder.json")
    plan = table_plan(config, "mine", "demo")
    scores = made_up.scores({row.system: CONSTANT * 5 for row in plan.datasets[0].rows}, REFERENCES * 5)
    size = pl.col("system").replace_strict({"cnn_hlstm": 0.0, "nic": 1.0, "co_attention": 2.0}, default=None)
    scores = scores.with_columns(image_gain=size * (pl.int_range(pl.len()) % 4))
    write_table(pl.concat([scores, scores.with_columns(seed=1)]), plan.datasets[0].scores)
    made_up.write_training(plan)
    files = [tmp_path / name for name in ("t.csv", "t.md", "t.tex")]
    script("tabulate_scores")(plan, config.scoring, *files)
    table = pl.read_csv(files[0])
    assert table["image_gain"].to_list() == [0, 1.5, None, 3, None] and table["image_gain_diff"][3] == 3
    assert all("Image gain" in file.read_text() for file in files[1:])
    *_, image = summaries([answers_of(StoredTable.read(plan, files[0]))])
    assert image.verdicts == {
        "No difference larger than 0.000 in Image gain": ["CNN-HLSTM"],
        "Yes in its loss, but not in its findings": ["NIC"],
        "Yes in its loss; its reports were not tested": ["Co-Attention"],
    }
    gain = image.answers[1].gain
    assert (gain.low, gain.high) == table.select("image_gain_low", "image_gain_high").row(1)
    assert image.answers[1].sentences.startswith("NIC: Image gain +1.500 (") and not image.missing


@pytest.mark.parametrize(
    ("falls", "p", "verdict"),
    [
        (False, 0.01, "Yes"),
        (True, 0.01, "No, it is worse"),
        (False, 0.04, "Unsure: among several metrics, chance can do as much"),
        (False, 0.2, "No difference larger than 0.150 in M, 0.100 in N"),
    ],
)
def test_a_verdict_follows_the_metrics_direction_and_number(falls, p, verdict):
    differences = [Difference("M", falls, 0.1, 0.05, 0.15, p), Difference("N", False, 0, -0.1, 0.1, 1)]
    assert Answer(CHANGE, "A", "B", ("d", "a", "b"), 3, differences).verdict == verdict


def test_provenance_has_the_data_digest_versions_and_settings(page):
    terms, values = (page.locator(f"#provenance {tag}").all_text_contents() for tag in ("dt", "dd"))
    facts = dict(zip(terms, values, strict=True))
    assert (facts["Data digest"], facts["torch"], facts["scoring.resamples"]) == ("d1ge57", "9.9.9", "100")
    assert facts["seeds"] == "[0]" and not any(key.startswith(("git", "best", "cmcl")) for key in facts)
    assert page.locator("#settings dt").all_text_contents() == ["model.width", "encoder.weights"]
    own = {
        run.locator("h4").text_content(): run.locator("dd").all_text_contents() for run in page.locator(".run").all()
    }
    assert (own["Baseline"], own["CMCL"]) == ([], ["dynamic", "2"])
    assert page.locator("#runs table").first.locator("tbody tr").count() == 11
    assert "accepted by cxr keep on 2026-01-02" in page.text_content("#runs")


@pytest.fixture
def _without_forests(monkeypatch):
    monkeypatch.setattr("cxr_curriculum.reporting.pages.report.page.forest", lambda *_: None)  # slow, and drawn above
    monkeypatch.setattr("cxr_curriculum.reporting.pages.report.page.png_of", lambda *_, **__: b"")


@pytest.mark.usefixtures("_without_forests")
def test_a_shareable_page_holds_nothing_of_any_study(project, report):
    file = write_page(project, "shared.html", WITH_PATHS, shareable=True)
    pictures = re.findall(r'class="plot"[^>]*base64,([^"]+)', file.read_text())
    assert [Image.open(io.BytesIO(base64.b64decode(each))).width for each in pictures] == [1] * 4
    shared, full = (re.sub(r"base64,[^\"]+", "", each.read_text()) for each in (file, report))
    assert 'id="table4"' in shared and str(project) not in shared
    for private in ("ZQ", "Zebroid", "lungs", "image/jpeg", "dr_x", "errors.html"):
        assert private not in shared and private in full


@pytest.mark.usefixtures("_without_forests")
def test_a_shareable_page_leaves_out_small_groups_and_a_table_of_an_earlier_release_answers_nothing(tmp_path):
    settings = {"tables": {"mine": {"rows": ["cnn_hlstm"], "by": ["site"]}}}
    with contextlib.chdir(tmp_path):
        work = made_up.write_runs(config := load_config(SETTINGS | settings))
        made_up.write_attributes(config)
        made_up.build_table(config, "mine")
        (work / "tables/controls.md").write_text("# Of old")
    shared = write_page(tmp_path, "shared.html", settings, shareable=True).read_text()
    # With the 12 patients of no known site, all less the others would be Hilltop's 4.
    assert [name in shared for name in (">007<", "Lakeside‡", "(unknown)", "Hilltop")] == [True, True, False, False]
    assert "Of old" in shared and "The table controls answers nothing until it is built again" in shared


def test_sound_results_get_no_warning(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = load_config({"dataset": "iu_xray"})
    work = made_up.write_runs(config)
    write_json({"steps": 3}, work / "curricula/cnn_hlstm/seed0.duration.json")
    plan = report_plan(config, "iu_xray")
    runs = [run for run in plan.runs if run.seed == 0 and run.system != FULL_CMCL]
    assert [caution.title for caution in cautions(plan, {}, runs)] == ["One seed"]


def test_a_table_comes_back_from_markdown_as_it_was(tmp_path):
    cells = [[HOSTILE, "0.5*"], ["a|b [c](d) &amp; `e`", "0.1 ± 0.2*†"]]
    layout = Layout("# A_b", "x: 1", [Grid("Measured", ["Setting", "F1"], cells, 1)], ["* marks <b>"])
    (tmp_path / "t.md").write_text(to_markdown(layout))
    table = parse_table(tmp_path / "t.md")
    assert (table.title, table.circumstances, table.notes[0]) == (layout.title, layout.circumstances, layout.notes[0])
    assert table.grids[0].rows == [["Setting", "F1"], *cells]
    assert table.grids[0].numeric == [False, True]


def test_marking_loses_no_text():
    assert not any(abnormal for _, abnormal in marked("impression : no change. findings :", ("no",)))
    assert marked("1. Mild edema.\n2. No effusion. ***", ("no",)) == [
        ("1. ", False),
        ("Mild edema.", True),
        (" 2. ", False),
        ("No effusion.", False),
        (" ***", False),
    ]
