"""Arrays, boxes and image geometry that the pipelines share."""
