"""Tab, pressed in each real shell on a terminal."""

import os
import select
import subprocess
from pathlib import Path

import pytest

from tests.support.home import wait_until

SHIPPED = Path(__file__).parents[2] / "packaging/completions"
ZSH = "autoload -U compinit; compinit -u -D"
SHELLS = {
    "bash": ("bash --norc", 'eval "$(retinue completion bash)"'),
    "zsh": ("zsh -f", f'{ZSH}; eval "$(retinue completion zsh)"'),
    "zsh, autoloaded": ("zsh -f", f"fpath+={SHIPPED}; {ZSH}"),
    "fish": ("fish --no-config", "retinue completion fish | source"),
}
COMPLETED = {
    "doc\t": "doctor",
    "kb qu\t": "kb|query",
    "chat --ti\tex\t": "chat|--tier|expensive",
    "chat --tier=me\t": "chat|--tier=medium",
    "-a wo\tkb show \t": "-a|work|kb|show|wiki",
    "chat --agent=work 'two words' --role cr\t": "chat|--agent=work|two words|--role|critic",
    "chat --attach tax\t": "chat|--attach|tax return.txt",
    "chat --attach=tax\t": "chat|--attach=tax return.txt",
    "kb add notes vau\tinn\t": "kb|add|notes|vault/inner.md",
    "agent create tax\t": "agent|create|tax",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_names_and_files(home, shell):
    (home.path / "agents/work/identity/roles/critic").mkdir(parents=True)
    (home.path / "agents/work/agent.toml").write_text("knowledge.wiki.path = 'w'")
    (home.user / "vault").mkdir()
    (home.user / "vault/inner.md").touch()
    (home.user / "tax return.txt").touch()
    (seen := home.user / "seen").touch()
    command, setup = SHELLS[shell]
    terminal, device = os.openpty()
    process = subprocess.Popen(
        ["setsid", "--ctty", *command.split()],
        env=home.env | {"TERM": "xterm"},
        cwd=home.user,
        stdin=device,
        stdout=device,
        stderr=device,
    )

    def enter(keys):
        """The words of a line once it is typed: they are printed, and not run."""
        seen.write_text("")
        os.write(terminal, f"{keys}\x01printf '%s|' >seen \r".encode())

        def printed():
            while select.select([terminal], [], [], 0)[0]:
                os.read(terminal, 65536)
            return seen.read_text().removesuffix("|")

        return wait_until(printed)

    try:
        os.write(terminal, f"{setup}\r".encode())
        enter("ready")
        lines = {keys: enter(f"retinue {keys}").removeprefix("retinue|") for keys in COMPLETED}
    finally:
        process.kill()
        process.wait()
        os.close(terminal)
        os.close(device)
    assert lines == COMPLETED
    assert home.pid is None
