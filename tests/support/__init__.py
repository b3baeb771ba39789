"""What the tests share: images, a JPEG writer, the oracle and the stand-in driver."""
