"""What Skyslice's own controller is called on a command line, and how it is told its station."""

OWN_APP = "controller.app"
OWN_APP_NAMES = OWN_APP, "controller/app.py"
#: Tells a controller at which of `control.standbys` it is.
STANDBY_VARIABLE = "SKYSLICE_STANDBY"
