"""Tables in, figures out. This is the only package that uses matplotlib."""
