"""Each protocol turns its requests into calls of the service, and the results into its replies."""
