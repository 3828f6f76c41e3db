"""Edits that remove findings: proposing, verifying and writing them."""
