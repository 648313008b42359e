"""From the rules that write the pages, through a browser, to table3.csv. Predictions are made up."""

import subprocess
from pathlib import Path

import polars as pl
import pytest
from PIL import Image
from playwright.sync_api import expect

from cxr_curriculum.config.reading import load_config
from cxr_curriculum.errors import UserError
from cxr_curriculum.plan.review import compared_predictions, table3_spec
from cxr_curriculum.storage import write_json, write_table
from tests.browser import open_page
from tests.reporting.review.made_up import BETTER, PLAIN, examples, issue, send_back
from tests.workflow.warm_python import warm_python

expect.set_options(timeout=60_000)

SNAKEFILE = Path(__file__).parents[2] / "Snakefile"
WORK = "results/demo/demo"
TABLE = f"{WORK}/tables/table3.csv"
RULES = ["review", "sample_review_studies", "write_review_pages", "tabulate_ratings"]
TEST = examples(8)


def snakemake(folder, *targets):
    command = [warm_python(), "-m", "snakemake", *targets, "-s", SNAKEFILE, "-d", folder, "-c1", "--allowed-rules"]
    run = subprocess.run([*command, *RULES], capture_output=True, encoding="utf-8", check=False)
    return run.returncode, run.stdout + run.stderr


def predict(folder, plain, better):
    for model, files in compared_predictions(load_config({}), "demo").items():
        for file, text in zip(files, (plain, better), strict=True):
            finding = "the heart is large . " if model == "co_attention" else ""
            write_table(TEST.with_columns(prediction=pl.lit(finding + text)), folder / file)


def prepare(folder):
    (folder / "config.yaml").write_text("review: {raters: [ann, bo], studies: 4}")
    Image.new("L", (300, 400), 90).save(folder / "chest.png")
    pictured = {"view": "PA", "path": "chest.png", "member": None, "height": 400, "width": 300}
    images = TEST.select("study_id", image_id="id", **{name: pl.lit(value) for name, value in pictured.items()})
    write_table(images, folder / "results/demo/images.parquet")
    write_json({"root": str(folder)}, folder / "results/demo/catalogue/source.json")
    write_table(TEST, folder / WORK / "examples/cmcl/test.parquet")
    predict(folder, PLAIN, BETTER)


def rate(page, rater, ratings):
    """Both prefer the effusion. Of a large heart, Ann prefers clear lungs and Bo calls it a tie."""
    page.click("#start")
    for number in range(1, 5):
        expect(page.locator("#position")).to_have_text(f"Study {number} of 4")
        expect(page.locator("#images img")).to_have_js_property("naturalHeight", 400)
        expect(page.locator("[data-choice=tie]")).to_be_enabled()
        left = page.text_content("#left-report")
        if "heart" not in left:
            page.keyboard.press("1" if "effusion" in left else "3")
        else:
            page.click(f"[data-choice={'tie' if rater == 'bo' else 'left' if 'clear' in left else 'right'}]")
    with page.expect_download() as download:
        page.click("#save-finished")
    download.value.save_as(ratings / download.value.suggested_filename)
    return download.value.suggested_filename.removeprefix("ratings-").removesuffix(".json")


@pytest.mark.workflow
def test_from_first_click_to_table3_across_a_retraining(tmp_path):
    prepare(tmp_path)
    status, output = snakemake(tmp_path, "review", TABLE, "--keep-going")
    assert status == 1 and "holds none" in output and "Traceback" not in output, output
    assert not (tmp_path / TABLE).exists()
    pages = tmp_path / WORK / "review/pages"
    assert sorted(path.name for path in pages.iterdir()) == ["ann.html", "bo.html"]

    with open_page(pages / "ann.html") as page:
        rated = [rate(page, "ann", tmp_path / "review/ratings")]
        page.goto((pages / "bo.html").as_uri())
        rated.append(rate(page, "bo", tmp_path / "review/ratings"))

    # Under the new keys, these ratings would mean the opposite.
    predict(tmp_path, BETTER, PLAIN)
    status, output = snakemake(tmp_path, "review", TABLE)
    assert status == 0, output
    assert len(list((tmp_path / "review/keys").iterdir())) == 4
    table = pl.read_csv(tmp_path / TABLE).filter(source="measured")
    assert table.select("setting", "baseline_wins", "tie", "cmcl_wins", "n", "pages").rows() == [
        ("cnn_hlstm", 0, 0, 100, 4, " ".join(rated)),
        ("co_attention", 50, 50, 0, 4, " ".join(rated)),
    ]
    for suffix in (".md", ".tex"):
        assert "before the predictions changed" in (tmp_path / TABLE).with_suffix(suffix).read_text(encoding="utf-8")


def test_the_table_is_due_again_only_when_a_files_content_changes(tmp_path):
    config, key = load_config({"review": {"folder": tmp_path}}), issue(tmp_path)
    specs = [table3_spec(config, "demo")]
    for choice in ("left", "left", "tie"):
        send_back(tmp_path, key, [choice] * 4)
        specs.append(table3_spec(config, "demo"))
    assert specs[1] == specs[2] and len(set(specs)) == 3


def test_an_unknown_model_is_refused():
    with pytest.raises(UserError, match=r"`review\.models` names coattention"):
        compared_predictions(load_config({"review": {"models": ["coattention"]}}), "demo")
