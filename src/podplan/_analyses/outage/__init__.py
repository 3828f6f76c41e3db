"""`outage`: what is left of each service when a zone or a node is lost."""
