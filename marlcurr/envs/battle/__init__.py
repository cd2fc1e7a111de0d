"""A StarCraft II-style battle simulator with the observation, state, action and reward layout of SMAC."""
