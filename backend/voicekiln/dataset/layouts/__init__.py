"""Readers for the ways in which recordings and their text are laid out. `survey.py` chooses among them."""
