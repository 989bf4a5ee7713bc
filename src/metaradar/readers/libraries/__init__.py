"""Libraries of vehicles."""
