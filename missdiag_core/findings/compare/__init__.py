"""Is one system better than another, or more robust? And may it be released in the other's place?"""
