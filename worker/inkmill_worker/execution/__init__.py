"""Running the stages of one shard."""
