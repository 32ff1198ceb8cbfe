"""The access network beside measurements of Starlink."""
