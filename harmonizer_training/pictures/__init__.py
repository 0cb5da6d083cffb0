"""Picture files and contact sheets, as every stage reads and writes them."""
