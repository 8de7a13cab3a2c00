"""The tests themselves, run as a shell's background job."""

import signal
import subprocess
import sys


def test_a_child_process_can_be_interrupted():
    code = "import signal; assert signal.getsignal(signal.SIGINT) != signal.SIG_IGN"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_that_holds_when_the_tests_start_with_interrupts_ignored(pytestconfig):
    inner = [sys.executable, "-m", "pytest", f"{__file__}::test_a_child_process_can_be_interrupted"]
    subprocess.run(
        inner, check=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN)
    )
    assert float(pytestconfig.getini("timeout")) > 0
