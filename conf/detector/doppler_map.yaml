name: doppler_map
