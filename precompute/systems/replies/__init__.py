"""The reply forms that belong to one pipeline, as text and as JSON."""
