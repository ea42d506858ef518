"""Running a study's tasks on workers."""
