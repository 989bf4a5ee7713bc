detection:
  cases:
    II: null
    III: {dopplers: [0.0]}
    IV: null
  pfa: 1e-2
