"""What each part of the model adds, cross-validated by region on the years before 2012."""

import tempfile
from dataclasses import asdict, replace

import numpy as np

from benchmarks.archive import argument_parser, import_archive
from benchmarks.measuring import print_markdown
from flarepipe import scores
from flarepipe.dataset.build import build_dataset
from flarepipe.dataset.spec import DatasetSpec
from flarepipe.dataset.splits import region_groups
from flarepipe.inputs.examples import load_examples
from flarepipe.model.families import family_named
from flarepipe.model.families.gcn_lstm import SERVICE
from flarepipe.model.family import Probabilities, Run
from flarepipe.periods import DAY_AHEAD, REGION_PERIODS
from flarepipe.times import as_utc
from flarepipe.training.region_part import design_for

FOLDS = 4
TARGETS = [(DAY_AHEAD, "c"), *((period, "m") for period in REGION_PERIODS)]


def service(*, encoder=None, epochs=5, **network):
    encoder = replace(SERVICE.network.encoder, **encoder or {})
    options = replace(SERVICE, network=replace(SERVICE.network, encoder=encoder, **network))
    return "service", asdict(options), epochs


#: Each variant's family, options and epochs. A network without the linear path needs more of them.
VARIANTS = {
    "In service": service(),
    "Without the graph branch": service(encoder={"graph_embedding": 0}),
    "Without the network": service(members=0),
    "Without flare history": service(flare_history=False),
    "The small network alone": service(linear_path=False, flare_history=False, epochs=13),
    "The paper's network alone": ("paper", None, 3),
    "Logistic regression with flare history": ("logistic_history", None, None),
    "Logistic regression": ("logistic", None, None),
}


def cross_validate(examples, family, options, epochs, folds):
    cases, sample = examples.labelled, examples.earlier.last_values()
    design = design_for(examples.sheet.spec, cases.features.columns, sample, family, options)
    found = np.empty(cases.targets.shape)
    for fold in range(FOLDS):
        model = family_named(family)(design)
        model.fit(cases.take(np.flatnonzero(folds != fold)), Run(epochs=epochs))
        found[folds == fold] = model.predict(cases.take(np.flatnonzero(folds == fold)))
    return Probabilities(model.periods, found)


def main():
    arguments = argument_parser(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        store = import_archive(arguments.archive, arguments.home or scratch)
        sheet = build_dataset(store, DatasetSpec(flux_scale="as-reported"))
        examples = load_examples(store, sheet, as_utc("2012-01-01"))
    groups = region_groups(examples.labelled.rows)
    folds = np.random.default_rng(0).permutation(groups.max() + 1)[groups] % FOLDS
    observed = Probabilities(list(REGION_PERIODS), examples.labelled.targets)
    forecasts = {name: cross_validate(examples, *each, folds) for name, each in VARIANTS.items()}

    def skill(name, *target):
        known = np.isfinite(observed.of(*target))
        pair = forecasts[name].of(*target)[known], observed.of(*target)[known]
        return scores.brier_skill(*pair, scores.Bootstrap(groups[known]))

    def lead(name):
        return skill(name, DAY_AHEAD, "m") - skill("In service", DAY_AHEAD, "m")

    print_markdown(
        ["Brier skill", *(f"{c.upper()}+ {p.name}" for p, c in TARGETS), "Less that in service"],
        [
            [
                name,
                *(f"{skill(name, *t)[0]:.3f}" for t in TARGETS),
                scores.estimate(lead(name)).text(3),
            ]
            for name in forecasts
        ],
    )


if __name__ == "__main__":
    main()
