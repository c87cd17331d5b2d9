"""What was found out about a garment's photo. The batch runner gets it from a server, and does without torch."""

from dataclasses import dataclass

from PIL import Image

from ..errors import TryOnError
from ..imaging.garment import as_product_photo, with_outline
from ..terms import CATEGORIES


@dataclass(frozen=True)
class Finding:
    """What was found out about one garment's photo."""

    name: str  # what messages call the photo
    category: str | None = None  # None if it was not looked for, or could not be told
    outline: Image.Image | None = None  # white on the cloth, at the photo's aspect. None stands for the whole photo
    needs_cutting: bool = False  # false where the model can take the photo as it is
    worn: bool = False
    doubt: str = ""  # why a photo that should be cut is passed on whole

    def shown(self, photo: Image.Image) -> Image.Image:
        """The picture for the model."""
        return as_product_photo(photo, self.outline) if self.outline and self.needs_cutting else photo

    def cut_out(self, photo: Image.Image) -> Image.Image:
        """RGBA at the photo's size, opaque on what the model is shown as the garment."""
        return with_outline(photo, self.outline) if self.outline else photo.convert("RGBA")

    def required_category(self) -> str:
        """The category, or an error that asks the user for it."""
        if self.category is not None:
            return self.category
        problem = "shows a person in several pieces" if self.worn else "is of a kind that could not be told for sure"
        raise TryOnError(f"{self.name} {problem}. Give its category: {', '.join(CATEGORIES)}.")
