"""Environments: built-in simulators, and adapters between PettingZoo and the team environment."""
