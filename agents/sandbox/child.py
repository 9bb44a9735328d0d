"""A run's first process, from the fork to the work: it confines itself, or refuses to go on."""

import contextlib
import os
import resource
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from retinue.agents.sandbox import kernel, landlock
from retinue.agents.sandbox.plan import RunPlan


class _Refusal(Exception):
    """Carries a RetinueError's kind and message, without the cost of importing that."""


def become(plan: RunPlan, refusals: int) -> NoReturn:
    """Do the plan's work. `refusals` closes as it begins, or else is told why it cannot."""
    status = 1
    try:
        _detach(plan, keep=refusals)
        # Imported while .pyc files can still be written: a module is always Retinue's own code.
        main = _import_main(plan.module) if plan.module else None
        _enter(plan)
        if main is None:
            _execute(plan)
        os.close(refusals)
        status = _call(main)
    except _Refusal as refusal:
        os.write(refusals, os.fsencode(" ".join(refusal.args)))
    except BaseException as error:  # noqa: BLE001 (nothing may unwind into the keeper's code)
        sys.excepthook(type(error), error, error.__traceback__)
    finally:
        with contextlib.suppress(OSError, ValueError):
            sys.stderr.flush()
            sys.stdout.flush()
        os._exit(status)


def _detach(plan: RunPlan, keep: int) -> None:
    os.setsid()
    kernel.signal_when_parent_dies(signal.SIGKILL)
    signal.set_wakeup_fd(-1)
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP, signal.SIGPIPE}:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    os.closerange(3, keep)
    os.closerange(keep + 1, os.sysconf("SC_OPEN_MAX"))
    os.set_inheritable(keep, False)
    os.environ.clear()
    os.environ.update(plan.env)


def _import_main(module: str) -> Callable[[], object]:
    sys.argv = [module]
    __import__(module)
    main: Callable[[], object] = sys.modules[module].main
    return main


def _enter(plan: RunPlan) -> None:
    try:
        os.chdir(plan.cwd)
    except OSError as error:
        raise _unusable(plan.cwd, error) from None
    if plan.abi is None:
        return
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # If the machine runs out of memory before the keeper notices, the run goes first.
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "wb", 0) as score:
        score.write(b"1000")
    try:
        ruleset = landlock.Ruleset(plan.abi, plan.network)
        for path, access in plan.system:
            with contextlib.suppress(_Refusal):
                _allow(ruleset, path, access)
        for path, access in plan.granted:
            _allow(ruleset, path, access)
        if plan.own_proc:
            # Left open: a rule is bound to an inode, and /proc drops those that are not in use.
            os.set_inheritable(own := os.open("/proc/self", os.O_PATH), True)
            ruleset.allow(own, landlock.READ)
        kernel.drop_privileges()
        ruleset.enforce()
        kernel.load_filter(plan.bpf)
    except OSError as error:
        raise _Refusal(
            "sandbox",
            f"The kernel would not confine the run ({error.strerror}), so it was not started. "
            "Allow Landlock and seccomp in the container or unit that Retinue runs in.",
        ) from None


def _allow(ruleset: landlock.Ruleset, path: str, access: int) -> None:
    try:
        fd = os.open(path, os.O_PATH)
    except OSError as error:
        raise _unusable(path, error) from None
    try:
        # The rule binds what was opened, so a link swapped in at any moment is caught here.
        if (opened := os.readlink(f"/proc/self/fd/{fd}")) != path:
            advice = f"{path} is now a link to {opened}. Put the folder back, or add it again."
            raise _Refusal("refused", advice)
        ruleset.allow(fd, access)
    finally:
        os.close(fd)


def _execute(plan: RunPlan) -> NoReturn:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        os.execvp(plan.argv[0], plan.argv)
    except OSError as error:
        raise _unusable(plan.argv[0], error) from None
    except ValueError:
        raise _Refusal("invalid", "A command cannot be empty or hold a NUL character.") from None


def _call(main: Callable[[], object]) -> int:
    try:
        result = main()
    except SystemExit as exit:
        result = exit.code
    if isinstance(result, int | None):
        return result or 0
    print(result, file=sys.stderr)
    return 1


def _unusable(path: str, error: OSError) -> _Refusal:
    kind = "not_found" if isinstance(error, FileNotFoundError) else "refused"
    return _Refusal(kind, f"The run cannot use {path} ({error.strerror}). Check it and try again.")
