# From the folder in which the run began.
plimsoll run features/t.feature:4
