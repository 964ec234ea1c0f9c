"""Crime topics that say what, where and when: the joint model, from incidents to tables."""
