"""Feature selection by weakly correlated subsets (maxjoshua, by ulf1)."""
