"""Questions to SPARQL: Figures 2 and 3, and their controls."""
