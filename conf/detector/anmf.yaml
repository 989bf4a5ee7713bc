name: anmf
