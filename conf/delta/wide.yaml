spread: 0.8
