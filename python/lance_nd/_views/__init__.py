"""What xarray is to see of a row, going by its encoding record. No values are read here."""
