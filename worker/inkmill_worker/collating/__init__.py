"""`inkmill collate`: a whole job beside its texts."""
