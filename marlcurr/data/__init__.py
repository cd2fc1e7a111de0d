"""Collection, replay and evaluation."""
