"""Registers the Gymnasium environments. Each is loaded only when it is made."""

import gymnasium

# With `scenario=`, these two are the twin. Without, they are their papers' own settings.
for _name in ("Slicing", "Routing"):
    gymnasium.register(
        f"skyslice/{_name}-v0",
        entry_point=f"workbench.learning.make:{_name.lower()}_env",
        vector_entry_point=f"workbench.learning.make:{_name.lower()}_vector_env",
    )
gymnasium.register("skyslice/SlicingLabels-v0", "policies.slicing.labels_env:LabelsEnv")
gymnasium.register("skyslice/Chaining-v0", "policies.chaining.env:ChainingEnv")
gymnasium.register("skyslice/Congestion-v0", "policies.congestion.env:CongestionEnv")
gymnasium.register("skyslice/StarRis-v0", "policies.starris.env:StarRisEnv")
