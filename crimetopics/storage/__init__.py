"""Writing results so that earlier ones survive any failure."""
