"""`--kg URL`: a graph behind a SPARQL endpoint."""
