"""Pretrained weights that the user names."""

from pathlib import Path

from sweep_core.errors import InputError


def weights_file(source: str) -> Path:
    """A local .safetensors file, or that of a Hugging Face model, which is downloaded once."""
    if source.lower().endswith(".safetensors"):
        if not Path(source).is_file():
            raise InputError(f"{source}: no such weights file")
        return Path(source)
    import huggingface_hub

    try:
        return Path(huggingface_hub.hf_hub_download(source, "model.safetensors"))
    except (OSError, ValueError) as error:
        raise InputError(
            f"cannot fetch {source} from Hugging Face: "
            "bring its model.safetensors from a connected machine and give that file's path"
        ) from error
