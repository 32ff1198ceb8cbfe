"""What a controller is told, what it decides, and where its decisions send packets."""
