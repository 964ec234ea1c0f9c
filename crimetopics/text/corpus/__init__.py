"""Documents in any common format in, one matrix of counts out."""
