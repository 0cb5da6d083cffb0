"""The generator's six loss terms, and the discriminators' own."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from harmonizer_training.harmonizer.critics import VggFeatures, patch_discriminator
from harmonizer_training.harmonizer.settings import HarmonizerSettings, Term
from harmonizer_training.harmonizer.windows import Batch

CONTENT_LAYERS = (8, 11)
STYLE_LAYERS = (3, 5)
_ADVERSARIAL: tuple[Term, ...] = ("global", "local")


class Losses(nn.Module):
    """Every term is a mean, so that its weight holds at any size of window or patch."""

    def __init__(self, settings: HarmonizerSettings) -> None:
        super().__init__()
        self._weights, self._patch_px = settings.term_weights, settings.patch_px
        self.discriminators = nn.ModuleDict(
            {
                term: patch_discriminator(settings.base_channels)
                for term in _ADVERSARIAL
                if term in self._weights
            }
        )
        self.vgg = VggFeatures(settings.features) if self._weights.keys() & {"content", "style"} else None

    def of_generator(self, batch: Batch, harmonized: Tensor) -> dict[Term, Tensor]:
        """The terms in use, weighted."""
        patch = batch.patches_of(harmonized, self._patch_px)
        change = functional.smooth_l1_loss(harmonized, batch.composite, reduction="none")
        terms: dict[Term, Tensor] = {
            "background": (change * (1 - batch.mask)).mean(),
            "smoothness": patch.diff(dim=2).abs().mean() + patch.diff(dim=3).abs().mean(),
            **self._perceptual(batch, patch),
        }
        for term, image in zip(_ADVERSARIAL, (harmonized, patch), strict=True):
            if term in self.discriminators:
                # -log D rather than log(1 - D), whose gradient vanishes just when the generator is losing.
                terms[term] = functional.softplus(-self.discriminators[term](2 * image - 1)).mean()
        return {term: weight * terms[term] for term, weight in self._weights.items()}

    def _perceptual(self, batch: Batch, patch: Tensor) -> dict[Term, Tensor]:
        if self.vgg is None:
            return {}
        terms: dict[Term, Tensor] = {}
        seen = self.vgg(patch, max(CONTENT_LAYERS if "content" in self._weights else STYLE_LAYERS))
        if "content" in self._weights:
            pasted = self.vgg(batch.patches_of(batch.composite, self._patch_px), max(CONTENT_LAYERS))
            errors = [_relative_error(seen[layer], pasted[layer]) for layer in CONTENT_LAYERS]
            terms["content"] = torch.stack(errors).mean()
        if "style" in self._weights:
            ground = self.vgg(batch.patches_of(batch.plate, self._patch_px), max(STYLE_LAYERS))
            errors = [_relative_error(_gram(seen[layer]), _gram(ground[layer])) for layer in STYLE_LAYERS]
            terms["style"] = torch.stack(errors).mean()
        return terms

    def of_discriminators(self, batch: Batch, harmonized: Tensor) -> dict[str, Tensor]:
        """Each learns to tell a harmonized picture from the same ground with nobody on it."""
        losses = {}
        for term, discriminator in self.discriminators.items():
            pair = [batch.plate, harmonized.detach()]
            if term == "local":
                pair = [batch.patches_of(images, self._patch_px) for images in pair]
            real, fake = discriminator(2 * torch.cat(pair) - 1).chunk(2)
            losses[f"{term}_discriminator"] = (
                functional.softplus(-real) + functional.softplus(fake)
            ).mean() / 2
        return losses


def _relative_error(made: Tensor, wanted: Tensor) -> Tensor:
    """Squared error as a share of the features' own energy: 0 when equal, about 1 when unrelated.

    VGG's features are large, and their plain squared error drowns every other term.
    """
    energy = (made.detach().square() + wanted.square()).flatten(1).mean(dim=1)
    return ((made - wanted).square().flatten(1).mean(dim=1) / (energy + 1e-8)).mean()


def _gram(features: Tensor) -> Tensor:
    rows = features.flatten(2)
    return rows @ rows.mT / rows.shape[2]
