"""Labelling the rows that decide: the store beside the study, sheets, and the page."""
