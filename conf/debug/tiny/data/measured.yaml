cells: 4
