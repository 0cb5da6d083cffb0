"""What judges the generator: the PatchGANs and VGG16's features."""

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn
from torch.nn import functional

from harmonizer_training.harmonizer.generator import normalised_conv
from harmonizer_training.pretrained import weights_file
from sweep_core.errors import InputError

# VGG16's first eleven convolutions: their place in its `features`, and their width.
_VGG_CONVS = {0: 64, 2: 64, 5: 128, 7: 128, 10: 256, 12: 256, 14: 256, 17: 512, 19: 512, 21: 512, 24: 512}
_POOLED_BEFORE = {3, 5, 8, 11}
_RANDOM_NARROWING = 8


def patch_discriminator(base_channels: int) -> nn.Module:
    """A logit for each 70 px patch."""
    return nn.Sequential(
        nn.Conv2d(3, base_channels, 4, 2, 1),
        nn.LeakyReLU(0.2),
        normalised_conv(base_channels, 2 * base_channels, kernel=4, stride=2),
        normalised_conv(2 * base_channels, 4 * base_channels, kernel=4, stride=2),
        normalised_conv(4 * base_channels, 8 * base_channels, kernel=4),
        nn.Conv2d(8 * base_channels, 1, 4, padding=1),
    )


class VggFeatures(nn.Module):
    """Its weights are frozen, but gradients pass through it."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, source: str) -> None:
        super().__init__()
        widths = [width // (_RANDOM_NARROWING if source == "random" else 1) for width in _VGG_CONVS.values()]
        self.convs = nn.ModuleList(
            nn.Conv2d(inputs, outputs, 3, padding=1)
            for inputs, outputs in zip([3, *widths], widths, strict=False)
        )
        self.register_buffer("mean", torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1))
        self.register_buffer("deviation", torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1))
        if source == "random":
            for weight in (parameter for parameter in self.parameters() if parameter.ndim == 4):
                nn.init.kaiming_normal_(weight)
        else:
            self._load(source)
        self.requires_grad_(False)

    def _load(self, source: str) -> None:
        try:
            with safe_open(weights_file(source), "pt") as file:
                self.convs.load_state_dict(
                    {
                        f"{index}.{name}": file.get_tensor(f"features.{place}.{name}")
                        for index, place in enumerate(_VGG_CONVS)
                        for name in ("weight", "bias")
                    }
                )
        except (SafetensorError, RuntimeError) as error:
            raise InputError(f"{source} does not hold VGG16's weights, as timm/vgg16.tv_in1k does") from error

    def forward(self, image: Tensor, deepest: int) -> dict[int, Tensor]:
        """The output of each convolution, counting from 1, for RGB from 0 to 1."""
        features = ((image - self.mean) / self.deviation).contiguous(memory_format=torch.channels_last)
        outputs = {}
        for number, conv in enumerate(self.convs[:deepest], 1):
            if number in _POOLED_BEFORE:
                features = functional.max_pool2d(features, 2)
            outputs[number] = features = functional.relu(conv(features))
        return outputs
