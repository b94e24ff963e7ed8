"""The results file: one DuckDB database that holds everything needed to browse a sweep."""
