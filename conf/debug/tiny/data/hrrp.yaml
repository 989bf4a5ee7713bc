simulated_views: 200
scenes: 16
