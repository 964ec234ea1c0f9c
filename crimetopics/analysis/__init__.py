"""What the incidents show without a forecast."""
