# Acceptance lengths of the simulator, by the number of draft tokens. They are made up.
sim:
  thinking_off: { 1: 1.5, 2: 2.0, 3: 2.5 }
