"""Named methods, run folders, logs and plots."""
