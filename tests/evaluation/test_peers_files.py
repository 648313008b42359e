"""Files as other projects write them. Every prediction is its reference, so any misreading shows."""

import json

import polars as pl
import pytest

from cxr_curriculum.data.settings import IuXraySettings
from cxr_curriculum.errors import UserError
from cxr_curriculum.evaluation.reading.prediction_files import ReadOptions, read_predictions, read_runs
from cxr_curriculum.methods.git.examples import target
from cxr_curriculum.runtime.registry import load

FINDINGS = ["Clear lungs, normal heart.", "A small effusion. No pneumothorax.", "Mild edema, as before."]
IMPRESSIONS = ["Normal chest.", None, "Heart failure."]
WHOLE = [" ".join(filter(None, parts)) for parts in zip(FINDINGS, IMPRESSIONS, strict=True)]
HEADED = [f"FINDINGS: {a}" + (f"\nIMPRESSION: {b}" if b else "") for a, b in zip(FINDINGS, IMPRESSIONS, strict=True)]
IDS = [3, 1, 2]
CRAMPED = ["Heart normal,lungs clear.", "No effusion,no pneumothorax.", "T12 fracture, old."]


def sheet(**columns):
    return ".csv", pl.DataFrame(columns).write_csv()


def rows(**columns):
    return pl.DataFrame(columns).to_dicts()


def as_json(content):
    return ".json", json.dumps(content)


def lines(texts, suffix=".csv"):
    return suffix, "".join(f"{text}\n" for text in texts)


def backwards(**columns):
    return {name: cells[::-1] for name, cells in columns.items()}


COCO = as_json({"images": rows(id=IDS), "annotations": rows(id=[1, 2, 3], image_id=IDS, caption=FINDINGS)})
PLAIN = sheet(id=IDS, prediction=FINDINGS)
SECTIONS = sheet(study_id=IDS, Findings=FINDINGS, Impression=IMPRESSIONS)
SPLITS = as_json({"train": rows(id=[8, 9], report=["", "Old fracture."]), "test": rows(id=IDS, report=FINDINGS)})
LLAVA = {"question_id": IDS, "prompt": ["Describe it."] * 3, "text": FINDINGS}
PAIRS = {
    "coco": (as_json(rows(image_id=IDS, caption=FINDINGS)), COCO, FINDINGS),
    "coco, numbered too": (as_json(rows(id=[1, 2, 3], **backwards(image_id=IDS, caption=FINDINGS))), COCO, FINDINGS),
    "coco against a sheet": (PLAIN, COCO, FINDINGS),
    "ids with a point": (sheet(id=[3.0, 1.0, 2.0], prediction=FINDINGS), COCO, FINDINGS),
    "numbered rows": (
        sheet(id=[0, 1, 2], **backwards(study_id=IDS, prediction=FINDINGS)),
        sheet(id=[0, 1, 2], study_id=IDS, report=FINDINGS),
        FINDINGS,
    ),
    "llava": (
        as_json(rows(**LLAVA)),
        as_json(rows(id=[1, 2, 3], question_id=IDS, text=["Describe it."] * 3, answer=FINDINGS)),
        FINDINGS,
    ),
    "llava in one file": (as_json(rows(**LLAVA, gt_answer=FINDINGS)), None, FINDINGS),
    "coco as a sheet": (PLAIN, sheet(id=[1, 2, 3], image_id=IDS, caption=FINDINGS), FINDINGS),
    "llava-med": (
        as_json(rows(**LLAVA)),
        as_json(rows(question_id=IDS, text=["Describe it."] * 3, gpt4_answer=FINDINGS)),
        FINDINGS,
    ),
    "conversations": (
        PLAIN,
        as_json(
            rows(
                id=IDS,
                conversations=[
                    [{"from": "human", "value": "Report."}, {"from": "gpt", "value": text}] for text in FINDINGS
                ],
            )
        ),
        FINDINGS,
    ),
    "karpathy": (PLAIN, as_json({"images": rows(id=IDS, sentences=[[{"raw": text}] for text in FINDINGS])}), FINDINGS),
    "llama-factory": (as_json(rows(prompt=["Report."] * 3, predict=FINDINGS, label=FINDINGS)), None, FINDINGS),
    "ms-swift": (as_json(rows(response=FINDINGS, labels=FINDINGS)), None, FINDINGS),
    "findings against headed": (sheet(id=IDS, findings=FINDINGS), sheet(id=IDS, report=HEADED), FINDINGS),
    "headed findings against sections": (sheet(id=IDS, pred=[f"FINDINGS: {a}" for a in FINDINGS]), SECTIONS, FINDINGS),
    "impression first": (
        sheet(
            id=IDS, pred=[f"impression : {b or ''} findings : {a}" for a, b in zip(FINDINGS, IMPRESSIONS, strict=True)]
        ),
        SECTIONS,
        WHOLE,
    ),
    "placeholders for impressions": (
        as_json(rows(id=IDS, pred=FINDINGS, section_findings=FINDINGS, section_impression=["None", "N/A", "None"])),
        None,
        FINDINGS,
    ),
    "headers of two words": (lines(["Predicted Sentences", *FINDINGS]), lines(["True Sentences", *FINDINGS]), FINDINGS),
    "a first report of one word": (lines(["Normal", *FINDINGS]),) * 2 + (["Normal", *FINDINGS],),
    "no space after commas": (lines(CRAMPED), lines(CRAMPED), CRAMPED),
    "sections": (SECTIONS, SECTIONS, WHOLE),
    "whole against sections": (sheet(id=IDS, prediction=WHOLE), SECTIONS, WHOLE),
    "headed against sections": (sheet(id=IDS, prediction=HEADED), SECTIONS, WHOLE),
    "sections against headed": (SECTIONS, sheet(id=IDS, report=HEADED), WHOLE),
    "findings against sections": (sheet(id=IDS, findings=FINDINGS), SECTIONS, FINDINGS),
    "four columns": (
        sheet(id=IDS, pred_findings=FINDINGS, impression_pred=IMPRESSIONS, findings=FINDINGS, impression=IMPRESSIONS),
        None,
        WHOLE,
    ),
    "labels called findings": (PLAIN, as_json(rows(id=IDS, report=FINDINGS, findings=[["a", "b"]] * 3)), FINDINGS),
    "a list a split": (PLAIN, SPLITS, FINDINGS),
    "a row an image": (
        PLAIN,
        sheet(id=[9, *IDS, *IDS], report=["Old fracture.", *FINDINGS * 2], split=["train", *["test"] * 6]),
        FINDINGS,
    ),
    "lines": (lines(FINDINGS, ".txt"), lines(f'"{text}"' for text in FINDINGS), FINDINGS),
    "spaced lines": (lines(f"{text}\r\n" for text in FINDINGS), lines(FINDINGS), FINDINGS),
    "one column": (sheet(**{"Report Impression": WHOLE}), sheet(**{"0": WHOLE}), WHOLE),
    "json lists": (as_json(FINDINGS), as_json([[text] for text in FINDINGS]), FINDINGS),
    "no header": (lines(f's{n},"{text}"' for n, text in zip(IDS, FINDINGS, strict=True)),) * 2 + (FINDINGS,),
    "no id": (sheet(reference=FINDINGS, prediction=FINDINGS), None, FINDINGS),
    "rexrank's findings": (
        as_json(
            dict(enumerate(rows(model_prediction=FINDINGS, section_findings=FINDINGS, section_impression=[""] * 3)))
        ),
        None,
        FINDINGS,
    ),
    "rexrank with headings": (
        as_json(rows(id=IDS, model_prediction=HEADED, section_findings=FINDINGS, section_impression=IMPRESSIONS)),
        None,
        WHOLE,
    ),
    "rexrank without headings": (
        as_json(rows(id=IDS, model_prediction=WHOLE, section_findings=FINDINGS, section_impression=IMPRESSIONS)),
        None,
        WHOLE,
    ),
}


@pytest.fixture
def paired(saved):
    def read(predictions, references=None, copies=1, **reading):
        truth = references and saved(references[1], f"truth{references[0]}")
        return read_runs([saved(predictions[1], f"run{predictions[0]}")] * copies, truth, ReadOptions(**reading))[-1]

    return read


@pytest.mark.parametrize("copies", [1, 2])
@pytest.mark.parametrize("kind", PAIRS)
def test_each_prediction_meets_its_reference(paired, kind, copies):
    predictions, references, texts = PAIRS[kind]
    run = paired(predictions, references, copies)
    assert run["prediction"].to_list() == run["reference"].to_list() == texts


def test_the_leaderboards_protocol_keeps_its_headings_where_there_are_two_sections(paired):
    assert paired(PAIRS["rexrank's findings"][0], protocol="rexrank")["reference"].to_list() == FINDINGS
    both = paired(PAIRS["rexrank without headings"][0], protocol="rexrank")
    assert both["reference"][1] == f"Findings: {FINDINGS[1]} Impression: None"


def test_empty_sections_are_empty_predictions(paired):
    run = paired(sheet(study_id=IDS, findings=[""] * 3, impression=[""] * 3), SECTIONS)
    assert run["prediction"].to_list() == [""] * 3 and run["reference"].to_list() == WHOLE


def test_an_empty_line_is_an_empty_prediction(paired):
    texts = [FINDINGS[0], "", FINDINGS[2]]
    assert paired(lines(texts), lines(FINDINGS))["prediction"].to_list() == texts


@pytest.mark.parametrize(
    ("predictions", "references", "message"),
    [
        (lines(FINDINGS[:2]), lines(FINDINGS), "has 2 reports and .* has 3"),
        (lines(["", *FINDINGS[1:]]), lines([FINDINGS[0], "", FINDINGS[2]]), "line 2: the reference is empty"),
        (lines(["Run 3", "", *FINDINGS]), lines(["Test set", "", *FINDINGS]), "line 2: .*may be a title"),
        (sheet(said=FINDINGS), sheet(meant=FINDINGS), "--prediction-column"),
        (lines(FINDINGS), SPLITS, "run.csv has no ids"),
        (sheet(case=IDS, prediction=FINDINGS), sheet(case=IDS, reference=FINDINGS), "--id-column"),
        (sheet(id=IDS[:2], prediction=FINDINGS[:2]), SPLITS, "lacks 1 of the 3"),
        (sheet(id=IDS, impression=FINDINGS), sheet(id=IDS, findings=FINDINGS), "no section in common"),
        (sheet(question_id=IDS, text=FINDINGS, answer=FINDINGS), None, "--prediction-column"),
        (sheet(id=IDS, pred=[f"Describe the image. {text}" for text in FINDINGS]), COCO, "echoed prompt.*Describe"),
        (sheet(id=IDS, pred=[f"thought\nHm. {text}" for text in FINDINGS]), COCO, "end is not marked"),
        (sheet(id=IDS, pred=[f"Reasoning: Hm. {text}" for text in FINDINGS]), COCO, "end is not marked"),
        (sheet(id=IDS, pred=['{"reasoning": "Hm.", "a": "Clear.", "b": "Edema."}'] * 3), COCO, "end is not marked"),
        (PLAIN, sheet(id=IDS, text=["Describe the image."] * 3, truth=FINDINGS), "holds questions"),
        (sheet(id=IDS, prediction=FINDINGS, label=[0, 1, 1]), None, "holds no references"),
        (lines(["What It Said", *FINDINGS]), lines(["What Was Meant", *FINDINGS]), "--prediction-column"),
    ],
)
def test_what_would_be_a_guess_is_refused(paired, predictions, references, message):
    with pytest.raises(UserError, match=message):
        paired(predictions, references)


@pytest.mark.parametrize(
    "prompt",
    [
        "Give a detailed report of this chest X-ray. ",
        "Generate chest X-ray report for this image.\n",
        "Generate report: ",
        "Evaluate the chest X-rays and write the findings section. ",
        "Examine this radiograph and state your findings. ",
        "Is there any abnormality in this chest X-ray? ",
        "caption en\n",
    ],
)
def test_an_opening_that_asks_for_a_report_is_refused(paired, saved, prompt):
    file = sheet(id=IDS, pred=[prompt + text for text in FINDINGS])
    with pytest.raises(UserError, match="echoed prompt"):
        paired(file, COCO)
    with pytest.raises(UserError, match="echoed prompt"):
        read_predictions(saved(file[1]), pl.DataFrame({"id": ["3"], "study_id": ["3"], "reference": ["Clear."]}))


@pytest.mark.parametrize(
    "text",
    [
        "Frontal and lateral radiographs of the chest. Lungs clear.",
        "No acute findings.",
        "Findings: Lungs clear.",
        "**Chest X-ray Report**\nLungs clear.",
        "There is, what is likely, a nodule.",
        "System: PICC in SVC. Pacemaker model: Medtronic. Lungs clear.",
        "the the the",
        "2 images. Lungs clear.",
        "Increased edema since the last radiograph.",
        "Low lung volumes on this radiograph.",
    ],
)
def test_a_constant_report_is_scored_as_it_is(paired, text):
    assert paired(sheet(id=IDS, pred=[text] * 3), COCO)["prediction"].to_list() == [text] * 3


TRACES = [
    "Reasoning: I look at the heart first.\nAnswer: {}",
    "<think>Hm.</think>\nFinal Answer: {}",
    "**Reasoning:** Fluid? **Final Report:** {}",
    "Thinking Process:\n1. Fluid?\n\nFinal report: {}",
    "Here is my thought process: Fluid? Here is my response: {}",
    '<details type="reasoning"><summary>Thought for 2 s</summary>Fluid?</details>{}',
    '{{"reasoning": "Fluid?", "report": "{}"}}',
    "<thinking>Fluid?</thinking><output>{}</output>",
    "<think>Fluid?</think>\\boxed{{{}}}",
    "<think>\nFluid?\n</think>\n\n{}",
    "Fluid?\n</think>\n\n{}<｜end▁of▁sentence｜>",
    "<THINKING>Fluid?</THINKING><answer>{}</answer>",
    "[THINK]Fluid?[/THINK]{}",
    "<unused94>thought\nFluid?<unused95>{}<end_of_turn>",
    "<|channel|>analysis<|message|>Fluid?<|end|><|start|>assistant<|channel|>final<|message|>{}<|return|>",
    "analysisFluid?assistantfinal{}",
    "## Thinking\nFluid?\n## Final Response\n{}",
    "<think>" + "Fluid? " * 4000 + "</think>{}",
]
ECHOES = [
    "system\nYou read films.\nuser\nReport.\nassistant\n{}",
    "system You read films. user Report. assistant {}",
    "<|im_start|>user\nThink in <think> tags.<|im_end|>\n<|im_start|>assistant\n<think>Hm.</think>{}<|im_end|>",
    "user\n\nReport.assistant\n\n{}",
    "<|start_header_id|>user<|end_header_id|>Report.<|start_header_id|>assistant<|end_header_id|>\n\n{}<|eot_id|>",
    "user\nReport.\nmodel\n{}",
    "A chat between a human and an assistant. USER: <image>\nReport. ASSISTANT: {}</s>",
    "[INST] Report. [/INST] {}",
    "### Instruction:\nReport.\n\n### Response:\n{}",
    "Say what is seen.\n{}",
]


@pytest.mark.parametrize("form", TRACES + ECHOES, ids=lambda form: form[:30])
def test_traces_and_echoed_prompts_are_removed_and_named(paired, caplog, form):
    file = sheet(id=IDS, gt=FINDINGS, pred=list(map(form.format, FINDINGS)), prompt=["<image>\nSay what is seen."] * 3)
    assert paired(file, protocol="verbatim")["prediction"].to_list() == FINDINGS
    assert f"removed {'a reasoning trace' if form in TRACES else 'an echoed prompt'} from 3 of the 3" in caplog.text


def test_a_trace_that_never_ends_leaves_no_report_and_reports_are_left_alone(paired):
    texts = ["Told to the physician assistant: an effusion.", "Analysis is limited. Question: edema? Answer: no."]
    run = paired(sheet(id=IDS, gt=FINDINGS, pred=["<think>Fluid, or", *texts]))
    assert run["prediction"].to_list() == ["", *texts]


def test_a_stray_closing_tag_is_named_and_cuts_nothing(paired, caplog):
    texts = ["Clear lungs.</think> Normal heart.", *FINDINGS * 10]
    assert paired(sheet(gt=["Clear."] * 31, pred=texts))["prediction"].to_list() == texts and "</think>" in caplog.text


@pytest.mark.parametrize("examples", [["3030", "38"], ["3030_IM-1405-1001", "38_IM-1911-1001"]])
def test_iu_xray_knows_r2gens_ids(saved, examples):
    test = pl.DataFrame({"id": examples, "study_id": ["3030", "38"]})
    file = saved("id,prediction\nCXR3030_IM-1405,Clear.\nCXR38_IM-1911,Edema.\n")
    found = read_predictions(file, test, own_ids=load(IuXraySettings.own_ids))
    assert found.rows() == list(zip(examples, ["Clear.", "Edema."], strict=True))
    assert read_predictions(file, test)["id"][0] == "CXR3030_IM-1405"


def test_outside_sections_are_written_as_the_references_are(saved):
    test = pl.DataFrame({"id": ["3", "1", "2"], "study_id": ["3", "1", "2"]})
    file = saved(sheet(id=[1, 2, 3], study_id=IDS, findings=FINDINGS, impression=IMPRESSIONS)[1])
    assert read_predictions(file, test).rows() == list(zip(test["id"], FINDINGS, strict=True))
    assert read_predictions(file, test, report=target)["prediction"][0] == target(IMPRESSIONS[0], FINDINGS[0])
    marked = list(map(target, IMPRESSIONS, FINDINGS))
    for texts in (HEADED, marked):
        file = saved(sheet(id=IDS, prediction=texts)[1])
        assert read_predictions(file, test, report=target)["prediction"].to_list() == marked
    with pytest.raises(UserError, match="has no ids"):
        read_predictions(saved(lines(FINDINGS)[1]), test)
