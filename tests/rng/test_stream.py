import numpy as np
import pytest

from selparity.core.errors import InputError
from selparity.core.seeds import check_seed
from selparity.rng.stream import RandomStream, RandomStreamBatch, draw_folds
from selparity.simulation.seeds import LAST_REPLICATE, derive_replicate_seeds

SEEDS = [1, 0, -7, 2**31 - 1, -(2**31) + 1]
MANY = 100_000

DRAWS = {
    f"runif({MANY})": lambda s: s.uniform(MANY),
    f"rnorm({10 * MANY})": lambda s: s.normal(10 * MANY),
    "matrix(rnorm(12), 3)": lambda s: s.normal((3, 4)),
    f"rexp({MANY})": lambda s: s.exponential(MANY),
    f"rchisq({MANY}, 3.5)": lambda s: s.chi_square(MANY, 3.5),
    "rt(5, Inf)": lambda s: s.t(5, np.inf),
    # Each branch of the gamma algorithms has its own range of degrees of freedom.
    **{
        f"rt({MANY}, {df})": lambda s, df=df: s.t(MANY, df)
        for df in (0.1, 0.5, 1, 1.99, 2, 3, 5, 7.4, 10, 26.1, 1000)
    },
    "sample(1)": lambda s: s.sample(1),
    "sample(70000)": lambda s: s.sample(70_000),
    "sample(65536, 300)": lambda s: s.sample(65_536, 300),
    "sample(32, 500, TRUE)": lambda s: s.sample(32, 500, replace=True),
    "sample(2e9, 500, TRUE)": lambda s: s.sample(2 * 10**9, 500, replace=True),
    "sample(c(2.5, 7, 9, 11), 3)": lambda s: s.sample([2.5, 7, 9, 11], 3),
}


@pytest.mark.parametrize("code", DRAWS)
def test_draws_equal_r_bit_for_bit_and_leave_the_stream_where_r_does(run_r, code):
    stream = RandomStream(20)
    actual = [stream.uniform(3), DRAWS[code](stream), stream.normal(2)]

    expected = run_r(f"set.seed(20); list(runif(3), {code}, rnorm(2))")

    for candidate, reference in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(candidate, reference)


def test_several_streams_equal_r_for_any_seed(run_r):
    streams = RandomStreamBatch(SEEDS)
    actual = np.hstack([streams.normal(700), streams.t(5, 3)])

    code = "t(sapply(seeds, function(s) { set.seed(s); c(rnorm(700), rt(5, 3)) }))"
    np.testing.assert_array_equal(actual, run_r(code, seeds=SEEDS))


@pytest.mark.parametrize(("n", "count"), [(2, 2), (32, 5), (100, 10), (1025, 7), (4, 10)])
def test_folds_equal_r(run_r, n, count):
    code = "t(sapply(seeds, function(s) { set.seed(s); sample(rep_len(1:count, n)) }))"
    expected = run_r(code, seeds=SEEDS, n=n, count=count)
    np.testing.assert_array_equal(draw_folds(SEEDS, n, count), expected)


@pytest.mark.parametrize("seed", [2**31, -(2**31), 1.5, float("nan"), "1", True, None])
def test_a_seed_that_r_would_refuse_or_change_is_refused(seed):
    with pytest.raises(InputError, match="whole number"):
        check_seed(seed)


@pytest.mark.parametrize(
    "draw",
    [lambda s: s.sample(3, 4), lambda s: s.sample(0, 1, True), lambda s: s.t(1, 0)],
    ids=["more than there are", "from none", "no degrees of freedom"],
)
def test_impossible_draws_are_refused(draw):
    with pytest.raises(InputError):
        draw(RandomStream(1))


def test_no_two_seeds_of_a_study_are_equal():
    reps = np.append(np.arange(1, 300_000), LAST_REPLICATE)
    seeds = np.concatenate(
        [derive_replicate_seeds(5, reps, use) for use in ("data", "folds", "model")]
    )
    assert len(np.unique(seeds)) == len(seeds)
    assert 0 <= seeds.min() <= seeds.max() < 2**31


def test_a_replicates_seed_does_not_depend_on_the_others():
    assert derive_replicate_seeds(1, [977])[0] == derive_replicate_seeds(1, np.arange(1, 1000))[976]


def test_neighbouring_study_seeds_give_unrelated_replicates():
    first, second = (derive_replicate_seeds(seed, np.arange(1, 5001)) for seed in (1, 2))
    assert not set(first) & set(second)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.05
    assert abs(np.corrcoef(first[1:], first[:-1])[0, 1]) < 0.05
