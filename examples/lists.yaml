# Shopping lists: clause orders with another separator and other brackets.
your_pairs: example:lists.csv
your_extra: orders
your_separator: ","
your_brackets: "[]"
