"""What any step may need: safe files, limits, workers and progress bars."""
