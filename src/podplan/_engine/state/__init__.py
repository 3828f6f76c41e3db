"""One moment of a run, and what all the runs of one input share."""
