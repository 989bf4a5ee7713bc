cells: 8
