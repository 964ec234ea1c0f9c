"""What both modes' samplers share: chains, stopping, random numbers and compiling."""
