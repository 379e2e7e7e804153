"""The endpoints, and who may reach which."""
