"""Changes what is remembered: saves, corrects, retracts, shares, imports and exports memories."""
