"""Export and import of model versions as JSON packages."""
