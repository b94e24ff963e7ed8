"""What a finding returns: sections, with their charts, tables and stamps. They know no topic and no medium."""
