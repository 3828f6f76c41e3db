"""How the descheduler bears on the verdicts of `check`."""
