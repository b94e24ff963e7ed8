"""What language-model systems are built from: typed calls, reply parsing, graph look-ups and batching."""
