"""Is the quick preset long enough? Each network's AUC beside its AUC at three times the epochs."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from bench import api
from methods import registry


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, help="a default run's folder, whose fits are reused")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--jobs", type=int)
    options = vars(parser.parse_args())
    # The default task is staging, on which a survival method is skipped.
    quick = {
        name: method.preset("quick")
        for name, method in registry.built_in().items()
        if "max_epochs" in method.defaults and method.survival is not True
    }
    names = list(quick)
    longer = {
        f"{name}.{setting}": 3 * quick[name][setting]
        for name in names
        for setting in ("max_epochs", "patience")
    }
    with TemporaryDirectory() as scratch:
        options["out"] = options["out"] or scratch
        long, short = (
            api.run(names, settings=settings, quiet=True, **options)
            .leaderboard.set_index("method")
            .roc_auc_mean
            for settings in (longer, {})
        )
    print("| Method | AUC | At three times the epochs | Shortfall |\n|---|---|---|---|")
    for name, gap in (long - short)[names].sort_values(ascending=False).items():
        print(f"| {name} | {short[name]:.3f} | {long[name]:.3f} | {gap:+.3f} |")


if __name__ == "__main__":
    main()
