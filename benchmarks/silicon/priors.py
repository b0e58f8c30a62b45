"""The figures that are fitted, and the values from which the published fits start.

Those values are round numbers read from published latencies and rates, so that a fit does not depend on its own last
result. A fit to other cases starts from its chip's figures.
"""

from benchmarks.silicon.cases import PUBLISHED, PUBLISHED_950

# Each figure's starting value on A2, and how far it is expected to move, as a natural logarithm.
_A2 = {
    "launch.fixed_ns": (600, 0.3),
    "launch.block_ns": (40, 0.5),
    "launch.mixed_ns": (500, 0.7),
    "launch.code_ns": (100, 0.7),
    "launch.cold_code_ns": (250, 0.7),
    "launch.first_ns": (6000, 0.7),
    "launch.stream_gap_ns": (5000, 1),
    "scalar.queue": (25, 0.5),
    "scalar.deep_queue": (40, 0.5),
    "scalar.ub_load": (20, 0.5),
    "scalar.ub_load_next": (10, 0.5),
    "scalar.cache_miss": (150, 0.3),
    "scalar.matmul_start": (5000, 0.5),
    "scalar.matmul_step": (150, 0.3),
    "scalar.matmul_load": (120, 0.3),
    "sync.to_scalar": (15, 1),
    "sync.cross_core": (500, 0.7),
    "rate.nd_to_nz": (128, 0.3),
    "rate.ub_to_gm": (128, 0.3),
    "dma.instruction_interval": (20, 0.5),
    "dma.nd_to_nz_bytes": (24000, 0.3),
    "dma.flag_overlap": (300, 1),
    "l2.read_latency": (190, 0.2),
    "l2.write_latency": (190, 0.2),
    "l2.loaded_latency": (100, 1),
    "l2.shared_line": (0.08, 1),
    "l2.shared_write": (40, 0.5),
    "l2.partial_write": (40, 0.5),
    "l2.write_backlog_share": (0.5, 0.5),
    "hbm.gb_per_s": (1500, 0.2),
    "hbm.turnaround": (0.7, 0.5),
    "hbm.latency_ns": (125, 0.3),
    "hbm.spread_ns": (80, 0.7),
    "hbm.loaded_latency_ns": (80, 1),
    "hbm.request_bytes": (200, 0.5),
    "hbm.shared_line_bytes": (150, 0.7),
}
_950 = {
    "scalar.matmul_step": 150,
    "scalar.matmul_load": 120,
    "rate.nd_to_nz": 128,
    "dma.read_requests": 128,
    "dma.nd_to_nz_bytes": 48000,
    "dma.instruction_interval": 40,
    "l2.bytes_per_cycle": 3150,
    "l2.read_latency": 250,
    "l2.write_latency": 270,
    "hbm.gb_per_s": 1600,
    "hbm.turnaround": 0.5,
    "hbm.latency_ns": 125,
    "hbm.request_bytes": 200,
    "hbm.shared_line_bytes": 150,
}

SPREADS = {key: spread for key, (_, spread) in _A2.items()} | {"l2.bytes_per_cycle": 0.3, "dma.read_requests": 0.5}
# For each file of cases, the chips that have fitted figures of their own. The first is the one that others extend.
PRIORS: dict[object, dict[str, dict[str, float]]] = {
    PUBLISHED.resolve(): {
        "910B1": {key: value for key, (value, _) in _A2.items()},
        # These have a slower clock, so about the same time is fewer cycles.
        "910B4": {"l2.bytes_per_cycle": 2200, "l2.read_latency": 175},
        "910B4-1": {"l2.read_latency": 175},
    },
    PUBLISHED_950.resolve(): {"950PR_9589": _950},
}
