"""A shell's background job starts with SIGINT ignored. The test suite must restore it."""

import signal
import subprocess
import sys


def test_a_child_process_can_be_interrupted():
    code = "import signal; assert signal.getsignal(signal.SIGINT) != signal.SIG_IGN"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_child_can_be_interrupted_when_pytest_starts_with_sigint_ignored(pytestconfig):
    inner = [sys.executable, "-m", "pytest", f"{__file__}::test_a_child_process_can_be_interrupted"]
    subprocess.run(
        inner, check=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN)
    )
    assert float(pytestconfig.getini("timeout")) > 0
