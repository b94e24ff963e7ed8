"""One question's graphs, as a drawing with its tables and sentences. The dashboard and the report share these."""
