"""Does a critic's mark notice what the critic is told to notice? Mechanical rules, planting and the analysis."""
