"""End users' ratings and comments on traces."""
