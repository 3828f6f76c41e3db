"""What can happen next, a file for each actor. No step here is skipped or merged for the sake of speed."""
