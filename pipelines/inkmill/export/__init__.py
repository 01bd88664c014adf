"""Pages as the files that archives and offices use. Nothing here knows of jobs or stores."""
