"""Ties every program to its runtime's life and lease, even when the runtime is killed or hangs.

    runtime ─► guard ─► keeper ─► program ─► its descendants

The guard is a small process with no gRPC and no threads, so it can fork. It hands each program to a
keeper of its own, which starts it: no program ever runs unwatched. On Linux a keeper adopts its
program's orphans, so whatever the program starts stays beneath the keeper, and nothing else is ever
signalled. Once all that is gone, the keeper can take another program.

The runtime and a keeper exchange lines of JSON over two pipes. The runtime's first order names the program,
and later ones may change `lease` or add any of the rest:

    argv, cwd, env, options    what `subprocess.Popen` is given
    lease                      the time at which to freeze it, on the clock of `system.lease.now`
    seconds                    end it once it has run this long, frozen time aside
    idle_seconds               end it once it and its descendants have done nothing for this long
    until                      end it at this time, or when the lease lapses if that is sooner
    stop                       end it now

The keeper's news is `{"started": true}` or `{"errno", "filename"}`, then `{"overdue": why}` if one of the
limits was reached, and last `{"exit": code, "stopped": bool}`.

When the orders' pipe closes, the keeper kills everything. When the news' pipe closes, everything is gone.

The guard's arguments, if it has any, are a pipe's descriptor and a last command. If the runtime dies, the
guard waits until all its programs are gone, and then runs that command with that pipe as its standard input.
"""
