"""Fields, parameter draws, validation scores and the text report."""
