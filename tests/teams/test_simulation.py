"""Random histories of removals, forks, restores and moves. `SIMULATION_SEEDS=200` runs more."""

import os

import pytest

from tests.support.simulation import Simulation


@pytest.mark.parametrize("seed", range(int(os.environ.get("SIMULATION_SEEDS", "3"))))
def test_no_withdrawn_right_returns_and_no_memory_is_lost(office, seed):
    simulation = Simulation(office, seed)
    try:
        for _ in range(40):
            simulation.step()
        simulation.finish()
    finally:
        print(*simulation.log, sep="\n")
