episodes: 2
shots: 4
