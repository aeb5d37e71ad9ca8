from hatchling.builders.wheel import WheelBuilder

from tests.helpers import ROOT


def test_one_variable_builds_the_package_without_torch(monkeypatch):
    def dependencies(switch):
        monkeypatch.setenv("NMT_WITHOUT_TORCH", switch)
        return set(WheelBuilder(str(ROOT)).metadata.core.dependencies_complex.values())

    usual, light = ({each.name for each in dependencies(switch)} for switch in ("", "1"))
    assert usual - light == {"torch"}
    assert "numpy" in light
