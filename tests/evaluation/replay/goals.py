"""The goals of each kind of replay, over all of its projects."""

GOALS = {
    "model": {"helped": 0.80, "kept": 0.85, "bytes": 4_500, "noise": 0.05, "outdated": 0.02},
    "oracle": {"helped": 0.92, "bytes": 4_500, "noise": 0.05, "outdated": 0.02},
    "no model": {"helped": 0.40, "bytes": 4_500, "kept": 0.40, "precision": 0.50, "noise": 0.05},
    "oracle with crowd": {"helped": 0.70, "bytes": 6_000, "noise": 0.10},
}
_UPPER_LIMITS = ("bytes", "noise", "outdated")


def missed(kind, figures):
    """A sentence for each goal that the figures miss."""
    return [
        f"{kind}: {name} is {figures[name]}, and the goal is {goal}"
        for name, goal in GOALS.get(kind, {}).items()
        if (figures[name] > goal if name in _UPPER_LIMITS else figures[name] < goal)
    ]
