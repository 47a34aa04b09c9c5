"""Jobs of real processes that keep count of their own starts and stops."""

from harness import batch_job, python_command


def counted_job(name, folder, **options):
    """Runs until `finish` or `finish-NAME` exists. A stop takes as long as `linger-NAME` does."""
    source = f"""
        import os, signal, sys, time
        os.chdir("{folder}")
        def note(word):
            with open("{name}.log", "a") as log:
                print(word, os.environ["FERRY_ATTEMPT"], file=log)
        def stop(*_):
            while os.path.exists("linger-{name}"):
                time.sleep(0.05)
            note("stopped")
            sys.exit(143)
        signal.signal(signal.SIGTERM, stop)
        note("started")
        while not os.path.exists("finish") and not os.path.exists("finish-{name}"):
            time.sleep(0.05)
    """
    return batch_job(name, command=python_command(source), **options)


def history(folder, name):
    path = folder / f"{name}.log"
    return path.read_text().splitlines() if path.exists() else []
