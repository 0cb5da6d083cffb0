"""The U-Net, with pixel attention at its deepest layer and channel attention at its last."""

import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional

from harmonizer_training.harmonizer.settings import HarmonizerSettings

_WIDTHS = (1, 2, 4, 8, 8)


class PixelAttention(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.query_key_value = nn.Conv2d(channels, 3 * channels, 1)
        self.gain = nn.Parameter(torch.zeros(()))

    def forward(self, features: Tensor) -> Tensor:
        query, key, value = self.query_key_value(features).flatten(2).mT.chunk(3, dim=2)
        attended = functional.scaled_dot_product_attention(query, key, value)
        return features + self.gain * attended.mT.reshape(features.shape)


class ChannelAttention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.zeros(()))

    def forward(self, features: Tensor) -> Tensor:
        rows = features.flatten(2)
        # A mean over pixels: a sum would saturate the softmax, and change with the window's size.
        attention = (rows @ rows.mT / rows.shape[2]).softmax(dim=2)
        return features + self.gain * (attention @ rows).reshape(features.shape)


class Generator(nn.Module):
    def __init__(self, settings: HarmonizerSettings) -> None:
        super().__init__()
        widths = [settings.base_channels * factor for factor in _WIDTHS]
        # Not normalised: this is the one path by which the scene's own colours reach the output.
        self.stem = nn.Sequential(nn.Conv2d(4, widths[0], 3, padding=1), nn.LeakyReLU(0.2))
        self.down = nn.ModuleList(
            normalised_conv(fine, coarse, kernel=4, stride=2) for fine, coarse in itertools.pairwise(widths)
        )
        inputs = [widths[-1], *(2 * width for width in widths[-2:0:-1])]
        self.up = nn.ModuleList(map(normalised_conv, inputs, widths[-2::-1]))
        off = settings.without
        self.pixel_attention = nn.Identity() if "pixel_attention" in off else PixelAttention(widths[-1])
        self.channel_attention = nn.Identity() if "channel_attention" in off else ChannelAttention()
        self.correction = nn.Conv2d(2 * widths[0], 3, 3, padding=1, bias=False)
        nn.init.normal_(self.correction.weight, std=0.002)

    def forward(self, image: Tensor, mask: Tensor) -> Tensor:
        """RGB from 0 to 1, and 1 where a person was pasted. The result is not yet clamped or masked."""
        features = self.stem(torch.cat([2 * image - 1, mask], dim=1))
        skips = []
        for down in self.down:
            skips.append(features)
            features = down(features)
        features = self.pixel_attention(features)
        for up in self.up:
            # Enlarging and then convolving leaves none of a transposed convolution's checkerboard.
            features = torch.cat([up(functional.interpolate(features, scale_factor=2.0)), skips.pop()], dim=1)
        return image + torch.tanh(self.correction(self.channel_attention(features)))


def normalised_conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding=1, bias=False),
        nn.GroupNorm(outputs, outputs),  # instance norm, by a faster kernel
        nn.LeakyReLU(0.2),
    )
