"""What a job is: its identity, plan, progress and tables."""
