"""Turns paths, charts, shapes, snapshots and live clusters into one input, `Loaded`."""
