spread: 0.4
