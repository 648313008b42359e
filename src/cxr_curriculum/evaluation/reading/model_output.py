"""The report within what a language model wrote, without the prompt that it echoed or its reasoning."""

import json
import logging
import re

import polars as pl

from cxr_curriculum.errors import UserError
from cxr_curriculum.evaluation.reading.prompts import REMEDY
from cxr_curriculum.evaluation.reading.report_text import without_debris

log = logging.getLogger(__name__)

# Chat templates, with their special tokens and as they read once those are skipped.
_ANSWER_TOKEN = (
    r"<\|im_start\|>\s*assistant(?:<\|im_sep\|>)?|<start_of_turn>\s*model|<\|turn>model|\[/INST\]|"
    r"<[|｜](?:assistant|chatbot_token)[|｜]>|assistant<\|(?:end_header_id|header_end|end_of_role)\|>"
)
_OPENING = r"^(?:\W|<[^<>]{1,40}>)*"
_ASKER = r"(?:user|human|instruction|question|q)\s*:"
_NEW_SENTENCE = r"(?:[^\w\s]|\n)[ \t]*"
_MODEL = rf"{_NEW_SENTENCE}model"  # within a sentence, it is a device's
_ANSWERER = rf"(?:\b(?:assistant|gpt|response|answer)|{_MODEL})\s*:"
_ECHO = "|".join(
    (
        rf"^.*(?:{_ANSWER_TOKEN})",
        rf"{_OPENING}(?:system|user)\b.*(?:assistant|{_MODEL})[ \t]*\r?\n",
        rf"{_OPENING}(?:system\b.*)?{_ASKER}.*{_ANSWERER}",
        rf"{_OPENING}system\b.*{_NEW_SENTENCE}assistant\s*:",
        rf"{_OPENING}(?:system\b.*?\buser|user)\s.*?\b(?:assistant|model)\b:?",  # on one line
        rf"{_OPENING}(?:assistant\s*[:\r\n]|model\r?\n)",
    )
)
_ECHO_AFTER_PREAMBLE = rf"^.*\b{_ASKER}.*{_ANSWERER}"
_INSTRUCTION = (
    r"(?m-s)(?:^|[.,:>]\s*)((?:(?:please|can you|could you) )?"
    r"(?:(?:write|describe|generate|provide|produce|draft|create|interpret|analy[sz]e|summari[sz]e|list|report on) "
    r"(?:an?|the|this|these|all|any|what|findings|radiology)|you are an?|act as)\b.{0,60}|"
    r"(?:^what (?:are|is|do|does|can)\b.{0,60}|what (?:are|is|do|does|can)\b[^.]{0,60}\?))"
)

_TAGS = "(?:seed:)?think|thinking|thoughts?|reason(?:ing)?|analysis|reflection|scratchpad"
_BEGIN = rf"<(?:{_TAGS})>|\[think\]|◁think▷|<unused94>|<\|(?:begin_of_thought|start_thinking)\|>|<\|channel>thought"
_END = rf"</(?:{_TAGS})>|\[/think\]|◁/think▷|<unused95>|<\|(?:end_of_thought|end_thinking)\|>|<channel\|>"
_OPENED_IN_PROMPT = rf"^.*(?:{_END})"
STRAY_SHARE = 0.05  # in so few texts, a closing tag is a slip of the model's, and not the work of a template
_REASONING = "reasoning|rationale|(?:thinking|thought)(?:[ _]process)?|thoughts|chain[ _-]of[ _-]thought"
_REASONING_LABEL = rf"^[\s#*]*(?:here(?: is|'s) (?:my|a) )?(?:{_REASONING})[ *]*[:\r\n]"
_REPORT = "(?:final[ _])?(?:answer|report|response|output)"
_REPORT_LABEL = rf"(?:here(?: is|'s) my )?{_REPORT}\** ?[:\r\n]\**"
# In this order. A limit on tokens may cut a trace short.
_TRACES = (
    r"^.*(?:<\|channel\|>final\s*<\|message\|>|assistantfinal)",  # gpt-oss
    r"^\s*(?:#+ *thinking\b.*#+ *final (?:response|answer):?|thinking\.\.\..*\.\.\.done thinking\.)",
    r"^\s*<summary>.*<conclusion>|</conclusion>\s*$",  # LLaVA-CoT
    rf"(?:{_BEGIN}).*?(?:{_END})",
    r'<details type="reasoning".*?(?:</details>|$)',
    rf"{_REASONING_LABEL}.*(?:{_NEW_SENTENCE}|\bfinal ){_REPORT_LABEL}",
    _OPENED_IN_PROMPT,
    rf"(?:{_BEGIN}|<\|channel\|>analysis|^(?-i:analysis[A-Z])).*",
    r"^.*<answer>|</answer>.*",
)
# What marks the report after a trace. The group is the report.
_WRAPPERS = (
    rf"^[\s#*]*{_REPORT_LABEL}(.*)",
    r"^\s*<(?:output|response|final_answer|solution)>(.*?)(?:</\w+>\s*)?$",
    r"^[\s$]*\\boxed\{\\text\{(.*)\}\}[\s$.]*$",
    r"^[\s$]*\\boxed\{(.*)\}[\s$.]*$",
)
# Such as MedGemma's, decoded without the token that ends it, or JSON that gives no one report.
_UNBOUNDED_TRACE = rf'((?:{_REASONING_LABEL}|"(?:{_REASONING})"\s*:).{{0,60}})'
_JSON_OBJECT = r"(?s)^\s*(?:```(?:json)?\s*)?(\{.*\})\s*(?:```\s*)?$"


def _any_case(pattern: str) -> str:
    """Makes a pattern ignore case and span lines. Word bounds are ASCII's, as Unicode's are ten times slower."""
    return "(?is)" + pattern.replace(r"\b", r"(?-u:\b)")


def _without_prompts(texts: pl.Series, prompts: pl.Series) -> pl.Series:
    text, prompt = (pl.col(name).str.replace_all("<image>", "").str.strip_chars() for name in ("text", "prompt"))
    rest = pl.when(text.str.starts_with(prompt) & (prompt != "")).then(text.str.strip_prefix(prompt)).otherwise("text")
    return pl.DataFrame({"text": texts, "prompt": prompts}).select(rest).to_series().alias(texts.name)


def _without_echo(texts: pl.Series, prompts: pl.Series | None) -> pl.Series:
    texts = texts.str.replace(_any_case(_ECHO), "")
    # In a few texts, such turns are what the model made up after its report.
    if _most(texts.str.contains(_any_case(_ECHO_AFTER_PREAMBLE))):
        texts = texts.str.replace(_any_case(_ECHO_AFTER_PREAMBLE), "")
    return texts if prompts is None else _without_prompts(texts, prompts)


def _report_field(text: str | None) -> str | None:
    """The report of a JSON object that holds nothing else but reasoning."""
    try:
        fields = json.loads(text) if text else {}
    except (ValueError, RecursionError):
        return None
    match [(name, value) for name, value in fields.items() if not re.fullmatch(_REASONING, name.lower())]:
        case [(name, str(report))] if re.fullmatch(f"{_REPORT}|findings", name.lower()):
            return report.encode(errors="replace").decode()  # JSON allows half a character
    return None


def _without_trace(outputs: pl.Series) -> pl.Series:
    texts = outputs
    closed = texts.str.contains(f"(?i){_END}").sum()
    for pattern in _TRACES:
        if pattern != _OPENED_IN_PROMPT or closed > STRAY_SHARE * len(texts):
            texts = texts.str.replace_all(_any_case(pattern), " ")
    reports = texts
    for pattern in _WRAPPERS:
        reports = reports.str.replace(f"(?is){pattern}", "$1")
    texts = reports.zip_with((texts != outputs).fill_null(False), texts)
    fields = pl.Series(texts.name, [_report_field(text) for text in texts.str.extract(_JSON_OBJECT)], pl.String)
    return fields.zip_with(fields.is_not_null(), texts)


def _most(found: pl.Series) -> bool:
    return 2 * found.sum() > len(found)


def _refuse_leftovers(texts: pl.Series, source: object) -> None:
    """Refuses an echoed prompt or a trace whose end is not marked, since any cut would be a guess."""
    instructions = texts.str.head(200).str.extract(_any_case(_INSTRUCTION))
    if _most(instructions.is_not_null()):
        raise UserError(
            f"{source}: most predictions begin with an echoed prompt, such as {instructions.drop_nulls()[0]!r}. "
            + REMEDY
        )
    if len(traces := texts.str.extract(_any_case(_UNBOUNDED_TRACE)).drop_nulls()):
        raise UserError(
            f"{source}: {len(traces)} predictions begin with a reasoning trace whose end is not marked, such as "
            f"{traces[0]!r}. Decode with the special tokens, or save the reports alone."
        )


def reports_in(outputs: pl.Series, prompts: pl.Series | None, source: object) -> pl.Series:
    """Each output's report, with a line that says what was removed. A trace that never ends leaves no report."""
    answers = _without_echo(outputs, prompts)
    reports = _without_trace(answers)
    for what, before, after in (("an echoed prompt", outputs, answers), ("a reasoning trace", answers, reports)):
        if count := (before != after).sum():
            log.warning("%s: removed %s from %d of the %d predictions.", source, what, count, len(outputs))
    reports = without_debris(reports).zip_with((reports != outputs).fill_null(False), outputs)
    _refuse_leftovers(reports, source)
    return reports
