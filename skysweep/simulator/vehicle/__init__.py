"""The parts of the simulated aircraft, which `skysweep.simulator.autopilot` joins."""
