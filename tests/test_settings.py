from pathlib import Path

import pytest

from tests.processes import flarepipe


@pytest.mark.parametrize("command", ["status", "demo"])
def test_a_settings_file_in_utf_16_is_one_message(command):
    Path(".env").write_text("FLAREPIPE_FLUX_SCALE=modern\n", "utf-16")
    result = flarepipe(command)
    assert result.returncode == 1
    assert result.stderr == "Error: .env is not UTF-8 text. Save it as UTF-8.\n"
