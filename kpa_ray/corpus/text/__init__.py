"""What can be told from a text alone: its normal form, sentences, words and contact details."""
