"""Write operations of the registry. Each audits in its own transaction."""
