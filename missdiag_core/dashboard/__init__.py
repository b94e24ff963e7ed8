"""What the pages share: navigation, filters, caching, and charts and tables that lead to instances."""
