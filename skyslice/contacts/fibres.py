"""Lays the fibres between gateways and PoPs."""

import math
from collections import Counter

import numpy as np

from skyslice.arrays import Ints
from skyslice.contacts.contact import Contact
from skyslice.geometry.earth import great_circle_km
from skyslice.geometry.nodes import Node, Role
from skyslice.geometry.sky import Sky

#: Traffic that has come over lasers lands at this many gateways, the nearest to its PoP.
LANDING_GATEWAYS = 4
#: A PoP's ports for hosts start at 100.
MOST_FIBRES = 96


class Fibres:
    """A PoP has a fibre to its landing gateways, and to those that a satellite over one of its
    stations can see. A gateway's ports are its antennas, and then its fibres.
    """

    def __init__(self, sky: Sky, reach_km: float) -> None:
        roles, positions = sky.roles, sky.positions(0)
        gateways, sites = np.array(roles.nodes(Role.GATEWAY)), positions[roles.span(Role.GATEWAY)]
        #: By a PoP's node: its landing gateways, and all that it has a fibre to.
        self.landing: dict[Node, Ints] = {}
        self.wired: dict[Node, Ints] = {}
        self.contacts: list[Contact] = []
        ports = Counter(dict.fromkeys(gateways.tolist(), sky.ground.gateway_antennas))
        for index, pop in enumerate(roles.nodes(Role.STATION)[roles.cells :]):
            landing = np.argsort(great_circle_km(sites, positions[pop]), kind="stable")
            landing = landing[:LANDING_GATEWAYS]
            stations = sky.sites[np.equal(sky.segment.pop_of, index)]
            nearness_km = great_circle_km(sites[:, None], stations).min(axis=1)
            nearness_km[landing] = -1
            wired = np.argsort(nearness_km, kind="stable")[:MOST_FIBRES]
            self.landing[pop] = gateways[landing]
            self.wired[pop] = gateways[np.sort(wired[nearness_km[wired] < reach_km])]
            for port, gateway in enumerate(self.wired[pop].tolist(), 1):
                ports[gateway] += 1
                lasting = -math.inf, math.inf, 0, math.inf
                self.contacts.append(Contact(gateway, pop, ports[gateway], port, *lasting))
        #: How many link ports each gateway and each PoP has.
        self.ports = ports | Counter({pop: len(each) for pop, each in self.wired.items()})
