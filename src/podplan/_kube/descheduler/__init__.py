"""The descheduler's policy: how it is written, and what it asks for."""
