"""Figures and the page. They see labelled xarray objects only, whatever the model."""
