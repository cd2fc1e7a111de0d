"""Curricula: they change the environment, and know nothing of any learner."""
