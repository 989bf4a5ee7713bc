"""Running a command under Hydra."""
