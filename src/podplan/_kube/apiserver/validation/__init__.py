"""What the API server refuses in the fields that bear on placement, in its words."""
