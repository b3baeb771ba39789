"""PNG, WebP and a mix as the web has it, beside OpenCV, nvImageCodec and DALI."""
