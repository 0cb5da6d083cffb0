"""Writes photos with the tags that drones give them."""

from datetime import datetime
from pathlib import Path

from PIL import ExifTags, Image, PngImagePlugin

from sweep_core.formats.photos.tags import numbers, read_tags

NOON = datetime.fromisoformat("2026-05-01T12:00:00+00:00")


def write_photo(path, image_bgr, *, lat=None, lon=None, exif=None, xmp=None, orientation=1, quality=92):
    """`image_bgr` is upright, and is stored turned as `orientation` says. `exif` and `xmp` are by name."""
    tags = Image.Exif()
    gps = {}
    if lat is not None:
        gps = {
            1: "S" if lat < 0 else "N",
            2: _sexagesimal(lat),
            3: "W" if lon < 0 else "E",
            4: _sexagesimal(lon),
        }
    details = {}
    for name, value in {"Orientation": orientation, **(exif or {})}.items():
        if name.startswith("GPS"):
            gps[ExifTags.GPS[name]] = value
        else:
            (tags if ExifTags.Base[name] < 0x8000 else details)[ExifTags.Base[name]] = value
    tags[ExifTags.IFD.GPSInfo], tags[ExifTags.IFD.Exif] = gps, details
    packet = xmp if isinstance(xmp, bytes) else xmp_packet(xmp or {})
    picture = Image.fromarray(image_bgr[..., ::-1] if image_bgr.ndim == 3 else image_bgr)
    turns = Image.Transpose
    stored = {2: turns.FLIP_LEFT_RIGHT, 3: turns.ROTATE_180, 4: turns.FLIP_TOP_BOTTOM, 5: turns.TRANSPOSE}
    stored |= {6: turns.ROTATE_90, 7: turns.TRANSVERSE, 8: turns.ROTATE_270}
    if orientation in stored:
        picture = picture.transpose(stored[orientation])
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".png":
        text = PngImagePlugin.PngInfo()
        text.add_itxt("XML:com.adobe.xmp", packet.decode())
        picture.save(path, exif=tags, pnginfo=text)
    elif path.suffix == ".tif":
        tags[700] = packet
        picture.save(path, exif=tags.tobytes())
    else:
        picture.save(path, "JPEG", exif=tags, xmp=packet, quality=quality)
    return path


def write_dji_photo(
    path,
    image_bgr,
    *,
    lat=47.0,
    lon=8.0,
    alt_amsl_m=480.0,
    height_above_takeoff_m=80.0,
    yaw_deg=0.0,
    pitch_deg=-90.0,
    roll_deg=0.0,
    focal_35mm=24,
    time=NOON,
    exif=None,
    xmp=None,
    **options,
):
    """The sensor is 4:3, so the focal length in pixels is `focal_35mm * width / 34.616` for wider images."""
    exif = {
        "Make": "DJI",
        "Model": "FC3582",
        "FocalLengthIn35mmFilm": focal_35mm,
        "DateTimeOriginal": time.strftime("%Y:%m:%d %H:%M:%S"),
        **({"OffsetTimeOriginal": time.isoformat()[-6:]} if time.tzinfo else {}),
        **(exif or {}),
    }
    xmp = {
        "AbsoluteAltitude": f"{alt_amsl_m:+.3f}",
        "RelativeAltitude": f"{height_above_takeoff_m:+.3f}",
        "GimbalYawDegree": f"{yaw_deg:+.3f}",
        "GimbalPitchDegree": f"{pitch_deg:+.3f}",
        "GimbalRollDegree": f"{roll_deg:+.3f}",
        **(xmp or {}),
    }
    return write_photo(path, image_bgr, lat=lat, lon=lon, exif=exif, xmp=xmp, **options)


def copy_with_tags(source, path, image_bgr):
    """Writes `image_bgr`, of any size, with the position, angles and lens of the photo `source`."""
    with Path(source).open("rb") as file:
        tags = read_tags(file)
    exif = {name: tags.text(name) for name in ("Make", "Model", "DateTimeOriginal")}
    exif |= {name: tags.text(name) for name in ("GPSLatitudeRef", "GPSLongitudeRef")}
    exif |= {name: tuple(numbers(tags.exif[name])) for name in ("GPSLatitude", "GPSLongitude")}
    exif |= {
        name: int(tags.number(name))
        for name in ("FocalLengthIn35mmFilm", "ExifImageWidth", "ExifImageHeight")
    }
    with Image.open(source) as original:
        packet = original.info["xmp"].removeprefix(b"xml:XMP=").rstrip(b"\0")
    return write_photo(path, image_bgr, exif=exif, xmp=packet)


def xmp_packet(tags, prefix="drone-dji"):
    attributes = " ".join(f'{prefix}:{name}="{value}"' for name, value in tags.items())
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f'<rdf:Description xmlns:{prefix}="urn:{prefix}" {attributes}/></rdf:RDF></x:xmpmeta>'
    ).encode()


def _sexagesimal(degrees):
    minutes, seconds = divmod(abs(degrees) * 3600, 60)
    return (*divmod(minutes, 60), round(seconds, 6))
