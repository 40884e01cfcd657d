# One job after another.
engine: serial
