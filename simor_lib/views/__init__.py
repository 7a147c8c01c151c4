"""What the notebooks show on the way: data frames and figures of the data and of single runs."""
