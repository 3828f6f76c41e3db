"""Writes edited objects back into the text of their files."""
