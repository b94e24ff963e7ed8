"""`missdiag systems`."""

from precompute.systems.registry import kinds


def systems() -> None:
    """List the kinds of system that --system can name."""
    specs = {name: f"{name}:{kind.argument}" if kind.argument else name for name, kind in kinds().items()}
    width = max(map(len, specs.values()))
    for name, kind in kinds().items():
        print(f"{specs[name]:<{width}}  {kind.family:<9}  {kind.summary}")
    print("\nMODEL is a hub name, a folder, or a name at --base-url. FOLDER is what `missdiag train` wrote.")
    print("SPEC is any of the above, or the name of another system of the same run.")
    print("To name a system, write NAME=KIND:ARG.")
