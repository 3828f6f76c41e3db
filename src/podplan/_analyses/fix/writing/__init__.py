"""From edited objects back to the text of their files."""
