name: clutter_map
