"""The flare sizes that models learn to forecast."""

#: Peak fluxes in W/m². The levels between the classes are trained on and never reported: a C5
#: flare says more about the next M flare than a C1 does, and there are twice as many as M's.
LEVELS = (1e-6, 2.2e-6, 5e-6, 1e-5, 2.5e-5, 1e-4)
#: Where C, M and X are among them.
CLASS_LEVELS = [0, 3, 5]
