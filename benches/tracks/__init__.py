"""Scores tracks, crossings and false alarms on fixed-camera clips, beside OpenCV's MOG2."""
