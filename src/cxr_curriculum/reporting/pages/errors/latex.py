"""The figure of examples as one LaTeX float, whose text is set in the paper's own font."""

from collections.abc import Sequence

from cxr_curriculum.reporting.figures.canvas import PAPER_DEMO_STAMP
from cxr_curriculum.reporting.pages.errors import ErrorsPlan
from cxr_curriculum.reporting.pages.errors.figure import MARKS, Example, Report, legend
from cxr_curriculum.reporting.tables.latex import escape
from cxr_curriculum.reporting.tables.paper_layout import readable

LONGEST_WORD = 30  # letters; a longer one may break anywhere


def _inked(text: str, kind: str) -> str:
    rgb = ",".join(f"{channel / 255:.2f}" for channel in bytes.fromhex(MARKS[kind][0]))
    return rf"\textcolor[rgb]{{{rgb}}}{{{text}}}"


def _marked(text: str, kind: str) -> str:
    words = escape(text, LONGEST_WORD)
    return _inked(rf"\textbf{{{words}~[{MARKS[kind][1]}]}}", kind) if kind else words


def _paragraph(report: Report) -> str:
    errors = (_inked(rf"\textit{{{escape(words)}.}}", kind) for words, kind in report.errors)
    parts = [
        rf"\textbf{{{escape(report.author, LONGEST_WORD)}:}}",
        *(_marked(*each) for each in report.pieces),
        *errors,
    ]
    return " ".join(filter(None, parts)) + r"\par\smallskip"


def examples_latex(examples: Sequence[Example], plan: ErrorsPlan, name: str, xrays: str) -> str:
    """Labelled `fig:<name>`. `xrays` is the name of the file that has a page for each example."""
    lines = [
        rf"% Needs \usepackage{{graphicx,xcolor}}, and {xrays} where \includegraphics finds it.",
        r"\begin{figure*}[tp]",
        r"\centering",
        r"\resizebox*{!}{\ifdim\totalheight>0.88\textheight 0.88\textheight\else\totalheight\fi}{%",
        r"\begin{minipage}{\linewidth}\scriptsize",
    ]
    for page, example in enumerate(examples, 1):
        lines += [
            r"\begin{minipage}[t]{0.2\linewidth}\vspace{0pt}",
            rf"\includegraphics[page={page},width=\linewidth,height=1.3\linewidth,keepaspectratio]{{{xrays}}}",
            r"\end{minipage}\hfill\begin{minipage}[t]{0.78\linewidth}\vspace{0pt}\raggedright",
            rf"\textbf{{Study {escape(example.id, LONGEST_WORD)}}}\par\smallskip",
            *map(_paragraph, example.reports),
            r"\end{minipage}\par\smallskip\hrule\smallskip",
        ]
    caption = f"Chosen test studies of {readable(plan.origin.dataset)}, with each system's report from its first seed."
    caption += " A program read the reports and marked the errors."
    caption += f" {PAPER_DEMO_STAMP}." if plan.origin.demo else ""
    lines += [
        r"\raggedright " + r" \quad ".join(_marked(*entry) for entry in legend(examples)),
        r"\end{minipage}}",
        rf"\caption{{{escape(caption)}}}",
        rf"\label{{fig:{name}}}",
        r"\end{figure*}",
    ]
    return "\n".join(lines) + "\n"
