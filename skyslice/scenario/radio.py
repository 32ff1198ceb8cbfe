"""The `[radio]` table, and its presets."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from skyslice.scenario.section import Positive, Section, over_preset

Margin = Annotated[float, Field(ge=0, le=100)]
BlockKhz = Annotated[float, Field(ge=0.001, le=1e7)]

#: 3GPP TR 38.821, table 6.1.3.3-1, with its powers spread evenly over blocks of 180 kHz. The study
#: gives no coding, so that is our choice.
_HANDHELD_MARGINS = {"gas_db": 0.1, "scintillation_db": 2.2, "shadow_db": 3}
_DISH_MARGINS = {"gas_db": 0.5, "scintillation_db": 0.3}
PRESETS: dict[str, dict[str, Any]] = {
    # Case 9: 78.8 dBm over 30 MHz down, and 23 dBm over two blocks up.
    "handheld": {
        "gap_db": 3,
        "min_snr_db": -10,
        "max_bits_per_hz": 4.4,
        "beam_km": 50,
        "uplink": {"frequency_ghz": 2, "eirp_dbw_per_block": -10.01, "gain_to_noise_db_k": 1.1}
        | _HANDHELD_MARGINS,
        "downlink": {"frequency_ghz": 2, "eirp_dbw_per_block": 26.58, "gain_to_noise_db_k": -31.6}
        | _HANDHELD_MARGINS,
    },
    # Case 6: 60 dBm down and 76.2 dBm up, each over 400 MHz.
    "vsat": {
        "coding": "dvb-s2x",
        "beam_km": 20,
        "uplink": {"frequency_ghz": 30, "eirp_dbw_per_block": 12.73, "gain_to_noise_db_k": 13}
        | _DISH_MARGINS,
        "downlink": {"frequency_ghz": 20, "eirp_dbw_per_block": -3.47, "gain_to_noise_db_k": 15.9}
        | _DISH_MARGINS,
    },
    # Like Starlink's: 200 blocks are a channel of 240 MHz down, at 4 dBW/MHz, and of 60 MHz up.
    "dish": {
        "coding": "dvb-s2x",
        "gap_db": 1,
        "block_khz": 1200,
        "uplink": {
            "frequency_ghz": 14.25,
            "block_khz": 300,
            "eirp_dbw_per_block": 12,
            "gain_to_noise_db_k": 3,
        }
        | _DISH_MARGINS,
        "downlink": {"frequency_ghz": 12, "eirp_dbw_per_block": 4.8, "gain_to_noise_db_k": 10}
        | _DISH_MARGINS,
    },
}


class Carrier(Section):
    """One direction of the radio link. The defaults are a small Ku-band dish."""

    frequency_ghz: float = Field(default=12, ge=0.01, le=1000)
    #: By default the radio's.
    block_khz: BlockKhz | None = None
    eirp_dbw_per_block: float = Field(default=3, ge=-100, le=100)
    gain_to_noise_db_k: float = Field(default=10, ge=-100, le=100)
    gas_db: Margin = 0
    scintillation_db: Margin = 0
    shadow_db: Margin = 0


class Radio(Section):
    #: Gives the keys that this table leaves out.
    preset: Literal["handheld", "vsat", "dish"] | None = None
    block_khz: BlockKhz = 180
    coding: Literal["shannon", "dvb-s2x"] = "shannon"
    #: How much more signal the receiver needs than its coding does in theory.
    gap_db: Margin = 0
    min_snr_db: float | None = Field(default=None, ge=-100, le=100)
    max_bits_per_hz: Positive | None = None
    #: How long a slice's queue at a station is, at its granted rate. TCP's slow start overshoots
    #: by about two round trips, and a long way round the Earth takes a quarter of a second.
    buffer_ms: float = Field(default=500, ge=1, le=10_000)
    #: Stations this close to each other lie in one beam, and share a pool.
    beam_km: float = Field(default=24, ge=0, le=20_000)
    #: How many whole pools one satellite can serve at once.
    satellite_beams: Positive = 16
    uplink: Carrier = Carrier()
    downlink: Carrier = Carrier()

    @property
    def carriers(self) -> tuple[Carrier, Carrier]:
        """In the order of `Direction`."""
        return self.uplink, self.downlink

    def block_hz(self, carrier: Carrier) -> float:
        return 1e3 * (carrier.block_khz or self.block_khz)

    @model_validator(mode="before")
    @classmethod
    def _fill_from_preset(cls, table: Any) -> Any:
        return over_preset(table, "preset", PRESETS)
