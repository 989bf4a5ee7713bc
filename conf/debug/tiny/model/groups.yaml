locator_width: 8
encoder_width: 8
features: 8
fitting_scenes: 24
