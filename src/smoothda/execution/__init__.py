"""How a run calls its forward model: in which processes, within which budget, and with which log."""
