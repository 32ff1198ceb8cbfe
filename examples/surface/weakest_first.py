"""A surface policy: each side of the wall points all its elements at its weakest user."""

import numpy as np

from policies.starris import Answer, Channels, Rules
from policies.starris.powers import serve_nearest


class WeakestFirst:
    def configure(self, channels: Channels, rules: Rules) -> Answer:
        # What each element receives when the base station beams at the surface.
        arriving = np.linalg.svd(channels.incident, full_matrices=False).U[:, 0]
        strength = np.linalg.norm(channels.onward, axis=1)
        wanted = np.zeros((2, len(arriving)), complex)
        for side, users in enumerate((~channels.indoor, channels.indoor)):
            if users.any():
                weakest = channels.onward[users][strength[users].argmin()]
                wanted[side] = np.exp(-1j * np.angle(weakest * arriving))
        # The nearest setting that the hardware allows, with the best powers for it.
        return serve_nearest(channels, rules, wanted)
