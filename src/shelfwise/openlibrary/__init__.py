"""Each ISBN's work and tags, from Open Library. Only `shelfwise enrich` ever calls the site."""
