"""File formats: from bytes to records, before any field has a meaning."""
