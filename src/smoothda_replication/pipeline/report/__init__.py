"""Figures, tables, the article, and the comparison with the committed records."""
