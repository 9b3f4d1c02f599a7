"""The programs that speed is measured against."""
