"""JPEG 2000 and HTJ2K, beside OpenCV and nvJPEG2000."""
