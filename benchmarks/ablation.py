"""What each part of the model adds, cross-validated by region on the years before 2012."""

import tempfile
from dataclasses import replace

import numpy as np
import torch

from benchmarks.archive import argument_parser, import_archive
from benchmarks.measuring import print_markdown
from flarepipe import scores
from flarepipe.dataset.build import build_dataset
from flarepipe.dataset.spec import DatasetSpec
from flarepipe.dataset.splits import region_groups
from flarepipe.inputs.examples import load_examples
from flarepipe.model.configurations import CONFIGURATIONS, SERVICE
from flarepipe.network.loop import one_thread
from flarepipe.network.ordered import CLASSES
from flarepipe.times import as_utc
from flarepipe.training.fitting import RegionFitter
from flarepipe.verification.report import interval

FOLDS, EPOCHS = 4, 3


def changed(*, encoder=None, **network):
    encoder = replace(SERVICE.network.encoder, **encoder or {})
    return replace(SERVICE, network=replace(SERVICE.network, encoder=encoder, **network))


PAPER = CONFIGURATIONS["paper"]
ALONE = {"linear_path": False, "flare_history": False, "members": 1}
#: Each variant's configuration and epochs. A network without the linear path needs more of them.
VARIANTS = {
    "In service": (SERVICE, EPOCHS),
    "Without the graph branch": (changed(encoder={"graph_embedding": 0}), EPOCHS),
    "With signed edges": (changed(encoder={"signed_edges": True}), EPOCHS),
    "One network instead of three": (changed(members=1), EPOCHS),
    "Without any network": (changed(members=0), EPOCHS),
    "Without calibration": (replace(SERVICE, calibrated=False), EPOCHS),
    "Without flare history": (changed(flare_history=False), EPOCHS),
    "The small network alone": (changed(**ALONE), 8),
    "The small network alone, without the graph branch": (
        changed(encoder={"graph_embedding": 0}, **ALONE),
        8,
    ),
    "The paper's network alone": (PAPER, 3),
}


def cross_validate(examples, configuration, epochs, folds):
    """Out-of-fold probabilities of the model, and of the baselines fitted beside it."""
    fitter = RegionFitter(
        replace(examples, windows=examples.windows.copy()), configuration, torch.device("cpu")
    )
    found = np.empty((3, len(folds), 2, 3))
    for fold in range(FOLDS):
        rows = examples.labelled[folds == fold]
        predictor, _ = fitter.fit(examples.labelled[folds != fold], epochs=epochs)
        last_hour = torch.from_numpy(fitter.last_hour[rows])
        found[:, folds == fold] = torch.stack(
            [
                fitter.probabilities(predictor.network, rows),
                predictor.logistic_history(torch.cat([last_hour, fitter.history[rows]], 1)),
                predictor.logistic(last_hour),
            ]
        )
    found[1] = np.where(np.isnan(found[1]), found[2], found[1])  # as in a backtest
    return found


@one_thread()
def main():
    arguments = argument_parser(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        store = import_archive(arguments.archive, arguments.home or scratch)
        sheet = build_dataset(store, DatasetSpec(flux_scale="as-reported"))
        examples = load_examples(store, sheet, as_utc("2012-01-01"))
    groups = region_groups(examples.rows[examples.labelled])
    folds = np.random.default_rng(0).permutation(groups.max() + 1)[groups] % FOLDS
    observed, bootstrap = (
        examples.targets[examples.labelled][..., CLASSES],
        scores.Bootstrap(groups),
    )

    forecasts = {}
    for name, variant in VARIANTS.items():
        forecasts[name], *baselines = cross_validate(examples, *variant, folds)
    forecasts["Logistic regression with flare history"], forecasts["Logistic regression"] = (
        baselines
    )

    def skill(name, horizon, column):
        pair = forecasts[name][:, horizon, column], observed[:, horizon, column]
        return scores.brier_skill(*pair, bootstrap)

    print_markdown(
        ["Brier skill", "C+ 24 h", "M+ 12 h", "M+ 24 h", "M+ 24 h, less that in service"],
        [
            [
                name,
                *(f"{skill(name, *target)[0]:.3f}" for target in ((1, 0), (0, 1), (1, 1))),
                interval(vars(scores.estimate(skill(name, 1, 1) - skill("In service", 1, 1))), 3),
            ]
            for name in forecasts
        ],
    )


if __name__ == "__main__":
    main()
