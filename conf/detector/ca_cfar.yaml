name: ca_cfar
