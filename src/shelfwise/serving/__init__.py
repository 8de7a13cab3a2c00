"""What the BentoML services share: the live release, routing, access and metrics."""
