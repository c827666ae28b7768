"""scripts/bench: holds what the study measures against the project's targets."""
