"""One page that reproduces both papers. Each module but `page` and `scale` is a section of it."""
