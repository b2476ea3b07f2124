"""Private utilities that the methods have in common."""
