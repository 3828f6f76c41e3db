"""Follows Flux and Argo CD objects to the files, overlays and releases that they install."""
