"""Where priors come from: rules, saved networks and users' functions."""
