name: so_cfar
