"""From users' files to a validated Panel."""
