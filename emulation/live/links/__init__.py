"""The link layer: one loop that gives every link its delay, rate, queue, loss and carrier."""
