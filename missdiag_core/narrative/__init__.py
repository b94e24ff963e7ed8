"""The sentences that pages, the report and the terminal share: findings, notices, glossary and provenance."""
