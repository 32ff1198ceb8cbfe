"""Kernel TCP on a Starlink downlink at its full rate. No choice in QLCC was made on this trace."""

from rich.console import Console

from benchmarks.congestion.dumbbell import Trial, measure
from benchmarks.congestion.main import STARLINK
from benchmarks.options import Figures, Options
from emulation.congestion import check_available
from policies.congestion.simulator import Flow, Link, summarise
from skyslice.errors import InputError
from skyslice.traces import read_trace

DOWNLINK = STARLINK.with_name("starlink_leocc_downlink.csv")
#: The loss is its authors'. They give no queue for it, so it holds 0.12 s at the mean rate, as
#: their 500 packets do on the uplink.
LOSS, QUEUE_PACKETS = 0.0001, 4400


def run(options: Options) -> Figures:
    if not DOWNLINK.exists():
        raise InputError(f"{DOWNLINK}: this benchmark needs it; see docs/congestion.md")
    link = Link(queue_packets=QUEUE_PACKETS, loss=LOSS, trace=read_trace(DOWNLINK))
    duration_s, figures = 8.0 if options.quick else 90.0, Figures()
    # One at a time, since each takes most of the machine.
    for name in ("qlcc", "threshold", "bbr"):
        check_available(name)
        trial = Trial(link, (Flow(name),))
        with Console(stderr=True).status(name):
            measured = measure([trial], duration_s, options.seed)
        outcome = summarise(measured.histories[0], link, trial.from_s)
        figures |= {
            f"{name}_utilisation": outcome.utilisation,
            f"{name}_delay_ms": outcome.delay_ms,
            f"{name}_link_lateness_p99_ms": measured.lateness_ms,
            f"{name}_link_overruns": measured.overruns,
        }
    return figures | {"qlcc_delay_vs_bbr": figures["qlcc_delay_ms"] / figures["bbr_delay_ms"]}
