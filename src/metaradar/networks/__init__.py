"""Networks, their losses and the MAML step."""
