"""Networks, their cards, the registry and the runtime."""
