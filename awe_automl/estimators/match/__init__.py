"""Match counting: deodel and deodel2, by c4pub."""
