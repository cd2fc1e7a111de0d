"""The shared vocabulary: team spec, team environment, policy and episodes."""
