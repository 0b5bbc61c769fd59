"""The elements beside OpenCV, for error and time, in one run: `make bench [DATA=folder]`."""
