"""Extra targets: pairs in, pairs out."""
