"""From a study file to the tasks that a result directory lacks."""
