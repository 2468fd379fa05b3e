"""A record -> tables, figures and a page."""
