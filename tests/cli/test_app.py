import signal
import subprocess
import sys

import pytest
from typer.main import get_command
from typer.testing import CliRunner

import wassprop
from wassprop.cli.app import COMMANDS, app

HEAVY = {"duckdb", "jinja2", "matplotlib", "narwhals", "numpy", "pyarrow", "rich", "scipy", "sklearn"}
WITH_COMMAND = """
import errno, signal
from wassprop import WasspropError
from wassprop.cli.app import app, main

@app.command()
def trial():
    {body}

main()
"""


def heed_hangups():
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True)


def test_help_loads_no_heavy_library():
    done = python("-X", "importtime", "-m", "wassprop", "--help")
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "typer" in loaded
    assert not loaded & HEAVY


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(name):
    result = CliRunner().invoke(app, [name, "--help"])
    assert result.exit_code == 0
    assert COMMANDS[name].__doc__.split()[0] in result.output


@pytest.mark.parametrize("name", COMMANDS)
def test_no_option_given_twice_keeps_its_last_value(name):
    options = [each for each in get_command(app).commands[name].params if each.param_type_name == "option"]
    for option in (each for each in options if not each.multiple):
        value = [] if option.is_flag else ["1"]
        result = CliRunner().invoke(app, [name, option.opts[0], *value, option.opts[-1], *value])
        assert result.exit_code == 2
        assert f"{option.opts[-1]} is given 2 times" in result.output


def test_the_version_is_shown():
    assert CliRunner().invoke(app, ["--version"]).output == f"wassprop {wassprop.__version__}\n"


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        (r"raise WasspropError('no [red]\x1b[2J.', 'Try this.')", 1, "Error: no [red]\\x1b[2J.\nTry this.\n"),
        ("raise OSError(errno.ENOSPC, 'No space left', 'out/a')", 1, "Error: No space left: out/a\n"),
        ("raise OSError('from a library')", 1, "Error: from a library\n"),
        ("signal.raise_signal(signal.SIGINT)", 130, "Error: interrupted.\n"),
        (
            "try: signal.raise_signal(signal.SIGTERM)\n    finally: raise RuntimeError('Query interrupted')",
            143,
            "Error: interrupted.\n",
        ),
    ],
)
def test_what_the_user_can_put_right_ends_in_one_message(body, status, message):
    done = python("-c", WITH_COMMAND.format(body=body), "trial")
    assert (done.returncode, done.stdout, done.stderr) == (status, "", message)


def test_a_bug_keeps_its_traceback():
    done = python("-c", WITH_COMMAND.format(body="1 / 0"), "trial")
    assert done.returncode == 1
    assert "Traceback" in done.stderr


def test_a_run_under_nohup_outlives_its_terminal():
    script = "import signal; signal.signal(signal.SIGHUP, signal.SIG_IGN)" + WITH_COMMAND
    assert python("-c", script.format(body="signal.raise_signal(signal.SIGHUP)"), "trial").returncode == 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_terminated_run_leaves_nothing_behind(tmp_path, number):
    command = [sys.executable, "-m", "wassprop", "simulate", "-o", tmp_path / "bank.csv", "--accounts", "500000"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=heed_hangups) as process:
        assert process.stderr.readline().startswith("Simulating")
        process.send_signal(number)
        assert process.stderr.read() == "Error: interrupted.\n"
    assert process.returncode == 128 + number
    assert list(tmp_path.iterdir()) == []
