"""Reads manifests: from bytes to typed, valid objects that remember where they were written."""
