# Questions to SPARQL, whose clauses can stand in any order.
your_pairs: example:queries.tsv
your_extra: orders
your_separator: "."
your_brackets: "{}"
