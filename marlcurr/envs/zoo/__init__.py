"""PettingZoo environments as team environments."""
