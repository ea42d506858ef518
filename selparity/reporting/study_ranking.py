"""The finding that says which method of a study did best."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from selparity.reporting.blocks import Finding
from selparity.reporting.study_view import MethodKey, Ranking, StudyView, get_metric_title
from selparity.reporting.text import format_count, format_list

_MAX_LISTED_METHODS = 4
_MIN_MODEL_COUNT = 20  # below this, 1.96 is well short of the t quantile


def build_ranking_finding(view: StudyView, metrics: list[str]) -> Finding:
    won = defaultdict(list)
    details = []
    has_local_winner = False
    for metric in metrics:
        rankings = [each for name in view.scenarios if (each := view.rank_methods(name, metric))]
        leader = Counter(ranking.best for ranking in rankings).most_common(1)[0][0]
        led = [ranking for ranking in rankings if ranking.best == leader]
        # Variants that share a selection have equal values, and are no rivals of each other.
        group = [leader, *_intersect_methods([ranking.equal for ranking in led])]
        clear_count = sum(_is_clear_lead(ranking, group) for ranking in led)
        description = _format_methods(view, group)
        if len(view.scenarios) == 1:
            description += f", {_format_estimate(view, leader, metric)}"
        else:
            verb = "leads" if len(group) == 1 else "share the lead"
            description += f" {verb} in {len(led)} of {len(rankings)}"
            description += " scenarios" if metric == metrics[0] else ""
            description += f", clearly in {clear_count}" if 0 < clear_count < len(led) else ""
        description += "" if clear_count else _describe_rivals(view, group, led)
        details.append(f"{get_metric_title(metric)}: {description}.")
        if 2 * clear_count > len(rankings):
            won[_format_methods(view, group, 2)].append(get_metric_title(metric))
        has_local_winner |= any(_is_clear_lead(ranking, ranking.equal) for ranking in rankings)
    most_first = sorted(won, key=lambda name: -len(won[name]))
    answer = "; ".join(f"{name} on {format_list(won[name])}" for name in most_first[:2])
    answer = answer or ("It depends on the scenario" if has_local_winner else "None clearly")
    records = [
        record for name, record in view.results.scenarios.items() if view.has_replicates(name)
    ]
    if any(record.reps / record.samples < _MIN_MODEL_COUNT for record in records):
        details.append("With so few replicates, the intervals are too narrow to trust.")
    return Finding("Which method did best?", answer, details)


def _is_clear_lead(ranking: Ranking, group: Sequence[MethodKey]) -> bool:
    """Return whether `group` is ahead of every other method by more than chance."""
    return bool(ranking.beaten) and set(ranking.level) <= set(group)


def _format_estimate(view: StudyView, method_key: MethodKey, metric: str) -> str:
    estimate = view.get_estimate(view.lead, method_key, metric)
    text = str(replace(estimate, count=None))
    if estimate.count:
        text += f" over {format_count(estimate.count, 'replicate')}"
    return text if view.has_replicates(view.lead) else f"{text} on one data set"


def _describe_rivals(view: StudyView, group: list[MethodKey], led: list[Ranking]) -> str:
    """Name the methods that are level with `group`, and those that it beats, in all of `led`."""
    level = [key for key in _intersect_methods([each.level for each in led]) if key not in group]
    beaten = _intersect_methods([each.beaten for each in led])
    text = ""
    if level:
        text = f", level with {_format_methods(view, level)}"
    elif any(set(each.level) - set(group) for each in led):
        text = ", level with other methods that vary by scenario"
    if beaten:
        text += f"; clearly ahead of {_format_methods(view, beaten)}"
    return text


def _intersect_methods(lists: list[list[MethodKey]]) -> list[MethodKey]:
    return [key for key in lists[0] if all(key in each for each in lists)]


def _format_methods(
    view: StudyView, method_keys: list[MethodKey], max_count: int = _MAX_LISTED_METHODS
) -> str:
    """List the methods' names. In a list, a name that contains a comma is quoted."""
    names = [view.format_name(key) for key in method_keys]
    quoted = [f"“{name}”" if "," in name and len(names) > 1 else name for name in names]
    return format_list(quoted, max_count)
