"""NSM, ReaRev and NuTrea: graph networks that are trained once on complete graphs."""
