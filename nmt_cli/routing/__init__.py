"""Which models take a text from its language to the target. `router.Router` is the way in."""
