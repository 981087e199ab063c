"""Tables in and out, their columns, pairing, and ArgKP."""
