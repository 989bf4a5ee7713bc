name: os_cfar
