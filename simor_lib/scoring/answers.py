"""Outputs against all of a source's valid targets, and against the exact text of its first."""

from dataclasses import dataclass

from simor_lib.augment.forms import Equivalence
from simor_lib.data.pairs import Pair, Split
from simor_lib.data.yours import tidy
from simor_lib.errors import InputError
from simor_lib.scoring import Scores
from simor_lib.scoring.translations import score_bleu
from simor_lib.user_code import UserFunction

# For each choice of `your_metric`: the score against all valid targets, and the one beside it.
METRICS = {"match": ("valid", "exact"), "bleu": ("bleu_best", "bleu_single")}


@dataclass(frozen=True)
class AnswerScorer:
    equivalence: Equivalence
    also_valid: UserFunction | None
    bleu: bool

    def is_valid(self, source: str, output: str, targets: list[str]) -> bool:
        keys = {self.equivalence.key(Pair(source, target)) for target in targets}
        try:
            if self.equivalence.key(Pair(source, output)) in keys:
                return True
        except InputError:  # an output past the limits, which no target is
            pass
        judge = self.also_valid
        return judge is not None and any(judge(source, output, one, read=bool) for one in targets)

    def __call__(self, outputs: list[str], split: Split) -> Scores:
        rows = list(zip(split.sources, map(tidy, outputs), split.references, strict=True))
        scores = score_bleu(outputs, split) if self.bleu else Scores({})
        scores.items["valid"] = [[int(self.is_valid(*row))] for row in rows]
        scores.items["exact"] = [[int(output == targets[0])] for _, output, targets in rows]
        for name in METRICS["match"]:
            scores.values[name] = 100 * sum(hit for (hit,) in scores.items[name]) / len(rows)
        return scores
