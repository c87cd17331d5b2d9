"""The two switches that separate Re-CatVTON from CatVTON when sampling."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Switches:
    """How a checkpoint must be sampled. A recipe is a name for one setting of both."""

    inject: bool  # Section 4.3: rebuild the garment half from the clean garment at every step
    garment_free: bool  # the unconditional input is Eq. 4 rather than Eq. 3

    def switched(self, inject: bool | None = None, garment_free: bool | None = None) -> "Switches":
        """The same with each switch that is not None."""
        return Switches(
            self.inject if inject is None else inject,
            self.garment_free if garment_free is None else garment_free,
        )


RECIPES = {"recatvton": Switches(inject=True, garment_free=True), "catvton": Switches(inject=False, garment_free=False)}
