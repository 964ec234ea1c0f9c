"""From a prediction to places that can be patrolled, and the reasons for each."""
