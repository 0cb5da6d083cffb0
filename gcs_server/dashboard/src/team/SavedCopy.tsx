// An assignment as one file, which opens on a phone whatever has become of the browser's tab.
import { render } from "preact";
import { located, type Hit } from "../api/client";
import { coordinateLines, saveText } from "../parts/sharing";
import type { Detail } from "../review/detail";
import { heardAt, incident } from "../state/feed";
import { metres, stateOf } from "../words";

const STYLE = `
body { max-width: 640px; margin: 16px auto; padding: 0 12px; font: 17px/1.4 system-ui, sans-serif; overflow-wrap: anywhere }
figure { position: relative; margin: 8px 0 } img { display: block; width: 100% } th { padding-right: 12px; text-align: left }
svg { position: absolute; inset: 0; width: 100%; height: 100% }
path { fill: none; stroke: #ffe14d; stroke-width: 3px; vector-effect: non-scaling-stroke }`;

/** Its pictures are those on show in `card`, so this works out of range too. */
export function saveCopy(hit: Hit, detail: Detail | undefined, card: Element) {
  const title = `${incident.value?.exercise ? "EXERCISE " : ""}${hit.name}`;
  const pictures = [...card.querySelectorAll<HTMLImageElement>(".pictures img")].filter(
    (one) => one.naturalWidth,
  );
  const page = document.createElement("html");
  render(
    <>
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <title>{title}</title>
      </head>
      <body>
        <h1>{title}</h1>
        <p>
          <b>{stateOf(hit).label}</b> as of {new Date(heardAt.value).toLocaleString()}. This copy does not
          update.
        </p>
        {located(hit) && (
          <p>
            Search within <b>{metres(hit.radius_m!)}</b> of the point.{" "}
            <a href={geoLink(hit)}>Open in a map app</a>
          </p>
        )}
        <table>
          {coordinateLines(hit, detail).map(([label, text]) => (
            <tr>
              <th>{label}</th>
              <td>{text}</td>
            </tr>
          ))}
        </table>
        {pictures.map((image) => {
          const marks = image.parentElement!.querySelector("path");
          return (
            <figure>
              <img src={embedded(image)} alt={image.alt} />
              <svg viewBox={`0 0 ${image.naturalWidth} ${image.naturalHeight}`}>
                <path d={marks?.getAttribute("d") ?? ""} />
              </svg>
            </figure>
          );
        })}
        {detail?.history.map(({ actor, text }) => (
          <p>
            <b>{actor}</b> {text}
          </p>
        ))}
      </body>
    </>,
    page,
  );
  // As text, since the station's own policy forbids a style element here.
  saveText(
    `${title}.html`,
    `<!doctype html>${page.outerHTML.replace("</head>", `<style>${STYLE}</style></head>`)}`,
    "text/html",
  );
}

/** Apple's phones open no `geo:` link. */
export const geoLink = ({ lat, lon }: Hit) =>
  /iPhone|iPad/.test(navigator.userAgent)
    ? `maps://?ll=${lat},${lon}&q=${lat},${lon}`
    : `geo:${lat},${lon}?q=${lat},${lon}`;

function embedded(image: HTMLImageElement) {
  const { naturalWidth: width, naturalHeight: height } = image;
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  canvas.getContext("2d")!.drawImage(image, 0, 0);
  return canvas.toDataURL("image/jpeg", 0.92);
}
