"""Searchable PDF. It is written here, since the libraries that assemble pages hold a whole volume in memory."""
