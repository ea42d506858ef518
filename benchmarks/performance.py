"""The optimism bootstrap with backward selection, beside `rms::validate`.

Both sides fit 40 resamples. `rms` selects by `fastbw`, which approximates the search from one fit;
selparity repeats the exact search of `backward-aic`. Times are CPU times.
"""

from functools import partial

import selparity
from benchmarks.data import as_table, load_real_data, simulate_data
from benchmarks.measure import Table, format_duration, format_ratio, measure_cpu_seconds
from benchmarks.peers import measure_peer
from selparity.methods.catalogue import parse_method

_METHOD, _RESAMPLE_COUNT, _GOAL = "backward-aic", 40, 20


def measure_optimism(seed: int) -> Table:
    yield "data", "selparity", "rms::validate", f"ratio (goal {_GOAL}x)"
    families = "gaussian", "binomial", "cox"
    shapes = (200, 12), (1000, 20)
    for data in (
        *(
            as_table(simulate_data(seed, *shape, family=name))
            for name in families
            for shape in shapes
        ),
        load_real_data("MASS::Pima.tr", "type ~ .", "binomial"),
        load_real_data("survival::veteran", "Surv(time, status) ~ .", "cox"),
    ):
        options = {"family": data.family, "optimism": _RESAMPLE_COUNT}
        fit = partial(selparity.fit, data.formula, data.table, _METHOD, **options)
        fit()
        seconds = measure_cpu_seconds(fit)
        peer_seconds = measure_peer("validate", parse_method(_METHOD), data)
        times = format_duration(seconds), format_duration(peer_seconds)
        yield data.label, *times, format_ratio(peer_seconds / seconds, _GOAL)
