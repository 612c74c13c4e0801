"""A fit's results in the formats of other programs. Each writer sees labelled xarray objects."""
