"""The walks over states: one seeded run, or every run."""
