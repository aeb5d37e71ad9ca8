"""What the server does, whichever protocol asks for it. `service.Service` is the way in."""
