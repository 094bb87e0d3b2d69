"""From a file or a frame, as users keep it, to the schema's columns with their types."""
