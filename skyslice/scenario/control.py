"""The `[control]` table: who decides the routes."""

from typing import Literal, Self

from pydantic import Field, model_validator

from skyslice.errors import InputError
from skyslice.scenario.apps import Command
from skyslice.scenario.section import InputFile, Name, Section

MAX_STANDBYS = 7


class Control(Section):
    #: With any but "openflow", each node is a Linux router, and there is no controller.
    protocol: Literal["openflow", "ospf", "isis", "other"] = "openflow"

    #: Where the controller is. The first station, if not given.
    station: Name | None = None
    #: The stations of further controllers, of which one takes over if the master falls silent.
    standbys: tuple[Name, ...] = Field(default=(), max_length=MAX_STANDBYS)

    timers: Literal["default", "fast"] = "default"
    #: "plan" is "delay", and also steers routes off a link before the contact plan ends it.
    costs: Literal["hops", "delay", "plan"] = "hops"
    #: A Jinja template of each router's configuration.
    template: InputFile | None = None
    #: What each router runs in place of FRR.
    command: Command | None = None

    @property
    def has_routers(self) -> bool:
        return self.protocol != "openflow"

    def require_controller(self, what: str) -> None:
        if self.has_routers:
            raise InputError(
                f"control.protocol: {self.protocol} runs in real routers, which {what} does not "
                'have; use skyslice run, or set it to "openflow"'
            )

    @model_validator(mode="after")
    def _routers_have_something_to_run(self) -> Self:
        if self.protocol == "other" and not (self.template or self.command):
            raise ValueError('protocol "other" needs a template for FRR, or a command')
        return self
