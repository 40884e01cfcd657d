spread: 0.99
