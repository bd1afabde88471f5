"""./dev bench [NAME]...: dripgate beside its peers, and whether each target is met."""
import sys

import leases
import library
import plans
import servers
import store
import streams

BENCHMARKS = {
    each.__name__: each
    for each in (
        library.core,
        library.keyed,
        library.calls,
        library.waiting,
        library.quota,
        plans.plans,
        plans.jobs,
        streams.pipe,
        servers.http,
        servers.gateway,
        store.redis,
        store.cluster,
        store.shared_waiting,
        leases.leases,
        servers.shared_gateway,
        servers.unused,
        streams.watch,
    )
}

if not set(sys.argv[1:]) <= set(BENCHMARKS):
    sys.exit(f"the benchmarks are: {', '.join(BENCHMARKS)}")
for name in sys.argv[1:] or BENCHMARKS:
    BENCHMARKS[name]()
