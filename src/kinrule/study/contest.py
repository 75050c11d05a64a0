"""The course of a study: validate every model, recommend one, refit, and only then look at the test rows."""

from typing import NamedTuple

from kinrule.runtime import progress
from kinrule.study.comparison import Comparison, Trial, try_model
from kinrule.study.contenders import Fitted, Fitter, contenders
from kinrule.study.options import Options
from kinrule.study.rows import Rows
from kinrule.study.splits import Split, make_splits


class Contest(NamedTuple):
    validation: Comparison
    """Within the training rows. It alone chooses."""
    reported: Comparison
    """On the test rows if there are any; else the validation."""
    final: dict[str, Fitted]
    """Fitted on all the training rows."""
    recommended: str

    @property
    def is_tested(self) -> bool:
        return self.reported is not self.validation


def run_contest(training: Rows, test: Rows | None, options: Options) -> Contest:
    entrants, rounds = contenders(training, options), make_splits(training, options.seed)
    splits = [split for folds in rounds for split in folds]
    trials: dict[str, list[Trial]] = {contender.name: [] for contender in entrants}
    for number, split in enumerate(splits):
        fitter = Fitter(split.fitting, options)
        for done, contender in enumerate(entrants, number * len(entrants)):
            progress.step("Comparing models", done, len(splits) * len(entrants))
            trials[contender.name].append(try_model(fitter.fit(contender), split))
    validation = Comparison(splits, trials, len(rounds), options.balanced)

    fitter, final = Fitter(training, options), {}
    for done, contender in enumerate(entrants):
        progress.step("Refitting on all training rows", done, len(entrants))
        final[contender.name] = fitter.fit(contender)
    recommended = validation.recommend({name: fitted.complexity for name, fitted in final.items()})
    if test is None:
        return Contest(validation, validation, final, recommended)

    split, trials = Split(training, test), {}
    for done, (name, fitted) in enumerate(final.items()):
        progress.step("Scoring the test rows", done, len(final))
        trials[name] = [try_model(fitted, split)]
    return Contest(validation, Comparison([split], trials, 1, options.balanced), final, recommended)
