"""Say what each topic is, in words that the incidents themselves bear out."""
