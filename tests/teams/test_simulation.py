"""Random histories of removals, forks, restores and moves. `SIMULATION_SEEDS=200` runs more."""

import os

import pytest

from tests.support.simulation import Simulation

SEEDS = range(int(os.environ.get("SIMULATION_SEEDS", "2")))
TWO_FORKS = 25
"""A seed in which a second repair meets an erasure that the first had ignored."""


@pytest.mark.parametrize("seed", sorted({*SEEDS, TWO_FORKS}))
def test_no_withdrawn_right_returns_and_no_memory_is_lost(office, seed):
    simulation = Simulation(office, seed)
    try:
        for _ in range(40):
            simulation.step()
        simulation.finish()
    finally:
        print(*simulation.log, sep="\n")
