"""Learners, and the training loop that they share."""
