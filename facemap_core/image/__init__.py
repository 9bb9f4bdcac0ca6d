"""Pictures: decoding, encoding, colour and sampling."""
