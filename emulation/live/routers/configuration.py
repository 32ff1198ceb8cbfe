"""Writes each router's configuration from a template."""

import traceback
from collections.abc import Mapping
from pathlib import Path

import jinja2

from emulation.live.routers.costs import idle_cost
from skyslice import addresses
from skyslice.errors import InputError
from skyslice.geometry.nodes import Node, Port
from skyslice.hosts import node_host_names
from skyslice.network import Network


def interface_name(port: int) -> str:
    return f"eth{port}"


def link_interfaces(network: Network, node: Node) -> list[str]:
    return [interface_name(port) for port in network.plan.ports[node]]


def host_interfaces(network: Network, node: Node) -> list[str]:
    """By slice."""
    slices = range(len(network.scenario.slices) if network.roles.is_station(node) else 0)
    return [interface_name(addresses.host_port(index)) for index in slices]


class Configurations:
    """A user's template may include ours, and files beside itself."""

    def __init__(self, network: Network) -> None:
        self._network, control = network, network.scenario.control
        self.names = node_host_names(network)
        folders = [*([control.template.parent] if control.template else []), Path(__file__).parent]
        self._templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(folders, encoding="utf-8-sig"),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            keep_trailing_newline=True,
        )
        own = None if control.command else f"{control.protocol}.conf.j2"
        self._template = control.template.name if control.template else own

    def text(self, node: Node, costs: Mapping[Port, int]) -> str:
        if self._template is None:
            return ""
        network = self._network
        links = [
            {
                "interface": interface_name(port),
                "cost": costs.get(Port(node, port), idle_cost(network, node)),
            }
            for port in network.plan.ports[node]
        ]
        try:
            return self._templates.get_template(self._template).render(
                name=self.names[node],
                number=addresses.datapath_id(node),
                role=network.roles.of(node).value,
                address=addresses.node_address(node),
                links=links,
                hosts=host_interfaces(network, node),
                fast=network.scenario.control.timers == "fast",
            )
        except Exception as error:  # A template can raise anything.
            frames = traceback.extract_tb(error.__traceback__)
            lines = [each.lineno for each in frames if each.filename.endswith(self._template)]
            place = f"{self._template}, line {lines[-1]}" if lines else self._template
            raise InputError(f"control.template: {place}: {error}") from None
