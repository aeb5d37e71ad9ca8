"""Gives hatch the package's dependencies, since pip has no way to leave one of them out."""

import os

from hatchling.metadata.plugin.interface import MetadataHookInterface


class DependenciesHook(MetadataHookInterface):
    def update(self, metadata: dict) -> None:
        dependencies = self.config["dependencies"]
        if os.environ.get("NMT_WITHOUT_TORCH") == "1":
            dependencies = [each for each in dependencies if not each.startswith("torch>")]
        metadata["dependencies"] = dependencies
