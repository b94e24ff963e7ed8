"""The dashboard's side of the worker processes that answer what-ifs."""
