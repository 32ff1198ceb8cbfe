"""What links carry: their settings, the radio's link budget, and their faults."""
