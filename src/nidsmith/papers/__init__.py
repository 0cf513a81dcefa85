"""Two published studies, rerun as configurations of the library's own parts."""
