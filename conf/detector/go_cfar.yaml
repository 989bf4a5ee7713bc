name: go_cfar
