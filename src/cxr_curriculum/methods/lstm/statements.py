"""How a hierarchical model that is told findings gives each a sentence, and keeps its other sentences in line.

Told by a vector alone, it states none: a finding's sentence may come anywhere, so at every place a normal one is
likelier. Here a sentence is either plain or the statement of one told finding, and statements have their own word LSTM.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from cxr_curriculum.data.observations import ABNORMAL
from cxr_curriculum.methods.findings.claims import PLAIN_NORMAL, PLAIN_STATEMENTS, as_bits, claims_of
from cxr_curriculum.methods.lstm.vocabulary import Vocabulary
from cxr_curriculum.methods.lstm.words import Lexicon, PackedText, ScoredText, WordDecoder, WordLstm

OPENINGS = 6  # a plain sentence's likeliest first words, which are tried in turn


class Statements(nn.Module):
    def __init__(self, width: int, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.vocabulary = vocabulary
        self.kind = nn.Linear(width, 1 + len(ABNORMAL))  # of a sentence, from its topic: plain, or which finding
        self.findings = nn.Embedding(len(ABNORMAL), width)
        self.lstm = WordLstm(width)

    def _chances(self, topics: Tensor, told: Tensor) -> Tensor:
        """Log-probabilities of each kind. Only findings that are told have any."""
        possible = nn.functional.pad(told, (1, 0), value=True)
        return self.kind(topics).float().masked_fill(~possible, -torch.inf).log_softmax(-1)

    def nll(
        self, lexicon: Lexicon, sentences: Sequence[Sequence[int]], topics: Tensor, plain: Tensor, told: Tensor
    ) -> tuple[Tensor, list[tuple[Tensor, ScoredText]]]:
        """Each sentence's loss, mixed over its possible kinds. `plain` is its loss as a plain sentence.

        Then the texts that were read as statements, each with its sentence's number, or -1 if another kind is likelier.
        Only while the model learns does the labeller say which kind a sentence is.
        """
        meant = told
        if self.training:
            stated = torch.tensor([claims_of(self.vocabulary.decode(words)).stated for words in sentences])
            meant = told & (stated[:, None] >> torch.arange(len(ABNORMAL)) & 1).to(told)
            plain = plain.masked_fill(meant.any(1), torch.inf)
        rows, findings = meant.nonzero().unbind(1)
        as_statements = plain.new_full(meant.shape, torch.inf)
        if len(rows):
            text = PackedText.of([sentences[row] for row in rows.tolist()], topics.device)
            scored = lexicon.scored(self.lstm.hidden_states(text, lexicon, self.findings(findings)), text)
            as_statements = as_statements.index_put((rows, findings), scored.by_text)
        by_kind = self._chances(topics, told) - torch.column_stack([plain, as_statements])
        read = [(rows.where(by_kind.argmax(1)[rows] == 1 + findings, -1), scored)] if len(rows) else []
        return -by_kind.logsumexp(1), read

    def reports(
        self,
        lexicon: Lexicon,
        topics: Tensor,
        present: Tensor,
        told: Tensor,
        write_plain: Callable[[Tensor, int], list[str]],
        beam_size: int,
    ) -> list[list[str]]:
        """Each report's sentences. `write_plain(places, n)` writes those places, with their n-th likeliest opening."""
        reports = _plain_sentences(present, told, write_plain)
        owners, findings = told.nonzero().unbind(1)
        chances = self._chances(topics, told[:, None])[..., 1:].masked_fill(~present[..., None], -torch.inf)
        places = chances[owners, :, findings].argmax(1)
        written = WordDecoder(self.lstm, lexicon, self.findings(findings)).write(self.vocabulary.max_words, beam_size)
        statements = zip(owners.tolist(), places.tolist(), findings.tolist(), written, strict=True)
        for owner, place, finding, words in sorted(statements, reverse=True):  # from the back, so that places stay true
            sentence = self.vocabulary.decode(words)
            # It has not seen the image, so it may add no detail. And an early checkpoint garbles its statements.
            claims = claims_of(sentence)
            says_it = claims.stated >> finding & 1 and claims.suits(as_bits(told[owner].tolist()))
            reports[owner].insert(place, sentence if says_it else PLAIN_STATEMENTS[finding])
        return [list(dict.fromkeys(filter(None, report))) or [PLAIN_NORMAL] for report in reports]


def _plain_sentences(present: Tensor, told: Tensor, write: Callable[[Tensor, int], list[str]]) -> list[list[str]]:
    """Fill each place with a sentence that is new in its report and neither states nor denies a finding, if any."""
    reports, findings = [[""] * count for count in present.sum(1).tolist()], list(map(as_bits, told.tolist()))
    waiting = present.clone()
    for opening in range(OPENINGS):
        if not waiting.any():
            break
        for (owner, place), sentence in zip(waiting.nonzero().tolist(), write(waiting, opening), strict=True):
            claims = claims_of(sentence)
            if sentence not in reports[owner] and not claims.stated and claims.suits(findings[owner]):
                reports[owner][place], waiting[owner, place] = sentence, False
    return reports
