"""Results as text for other people: tables in several formats, and the HTML report."""
