import pytest

from typhoon import hardware


@pytest.mark.parametrize(
    ("cpu_info", "name"),
    [
        ("cpu family\t: 25\nmodel\t\t: 17\nmodel name\t: AMD EPYC\n", "AMD EPYC (family 25, model 17)"),
        ("cpu family\t: 26\nmodel\t\t: 2\nmodel name\t: AMD EPYC\n", "AMD EPYC (family 26, model 2)"),
        ("model name\t: ARMv7 Processor rev 4 (v7l)\n", "ARMv7 Processor rev 4 (v7l)"),
        ("CPU architecture: 8\nCPU part\t: 0xd0c\n", "the platform's"),
        (None, "the platform's"),
    ],
)
def test_a_processor_is_named_with_its_generation(cpu_info, name, tmp_path, monkeypatch):
    monkeypatch.setattr(hardware, "_CPU_INFO", tmp_path / "cpuinfo")
    monkeypatch.setattr(hardware.platform, "processor", lambda: "the platform's")
    if cpu_info:
        (tmp_path / "cpuinfo").write_text(cpu_info)
    assert hardware.cpu_name() == name
