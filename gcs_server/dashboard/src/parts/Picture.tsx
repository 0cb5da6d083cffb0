import { ImageOff, Minus, Plus } from "lucide-preact";
import { useRef, useState } from "preact/hooks";
import { IconButton } from "./basics";

export type PictureProps = { src: string; alt: string; box?: readonly number[] | null; lazy?: boolean };

/** A picture that fits its space, with corner marks that stand clear of what is in the box. */
export function Picture({ src, alt, box, lazy }: PictureProps) {
  const [seen, setSeen] = useState({ src: "", width: 0, height: 0 });
  const current = seen.src === src;
  const note = (image: HTMLImageElement) =>
    setSeen({ src, width: image.naturalWidth, height: image.naturalHeight });
  return (
    <span class="picture">
      <img
        src={src}
        alt={alt}
        draggable={false}
        loading={lazy ? "lazy" : "eager"}
        style={{ visibility: current && !seen.width ? "hidden" : "visible" }}
        onLoad={(event) => note(event.currentTarget)}
        onError={(event) => note(event.currentTarget)}
      />
      {current && !seen.width && (
        <span class="no-picture">
          <ImageOff /> <span>No picture yet</span>
        </span>
      )}
      {current && seen.width > 0 && box && (
        <svg viewBox={`0 0 ${seen.width} ${seen.height}`} aria-hidden="true">
          <path class="halo" d={corners(box, seen.width)} />
          <path d={corners(box, seen.width)} />
        </svg>
      )}
    </span>
  );
}

function corners([x, y, width, height]: readonly number[], pictureWidth: number) {
  const gap = Math.max(0.15 * Math.max(width, height), 0.012 * pictureWidth);
  const arm = (Math.min(width, height) + 2 * gap) / 4;
  const [left, top, right, bottom] = [x - gap, y - gap, x + width + gap, y + height + gap];
  return `M${left} ${top + arm}V${top}h${arm}M${right - arm} ${top}H${right}v${arm}M${right} ${bottom - arm}V${bottom}h${-arm}M${left + arm} ${bottom}H${left}v${-arm}`;
}

/** Zooms by wheel, pinch or buttons. `onPick` gets the picture's own pixel at a tap. */
export function Zoomable({ onPick, ...picture }: PictureProps & { onPick?: (x: number, y: number) => void }) {
  const frame = useRef<HTMLDivElement>(null);
  const fingers = useRef(new Map<number, PointerEvent>()).current;
  const dragged = useRef(0);
  const [view, setView] = useState({ x: 0, y: 0, scale: 1 });

  function move(factor: number, at?: { clientX: number; clientY: number }, dx = 0, dy = 0) {
    const { left, top, width, height } = frame.current!.getBoundingClientRect();
    const [px, py] = at ? [at.clientX - left, at.clientY - top] : [width / 2, height / 2];
    setView((old) => {
      const scale = Math.min(32, Math.max(1, old.scale * factor));
      const keep = (point: number, from: number, by: number, length: number) =>
        Math.min(0, Math.max(length * (1 - scale), point - ((point - from) * scale) / old.scale + by));
      return { scale, x: keep(px, old.x, dx, width), y: keep(py, old.y, dy, height) };
    });
  }

  function drag(event: PointerEvent) {
    const last = fingers.get(event.pointerId);
    if (!last) return;
    const other = [...fingers.values()].find((one) => one !== last);
    const apart = (one: PointerEvent) =>
      Math.hypot(one.clientX - other!.clientX, one.clientY - other!.clientY);
    const [dx, dy] = [event.clientX - last.clientX, event.clientY - last.clientY];
    if (other) move(apart(event) / Math.max(1, apart(last)), other);
    else move(1, event, dx, dy);
    dragged.current += Math.hypot(dx, dy);
    fingers.set(event.pointerId, event);
  }

  function pick(event: MouseEvent) {
    const image = frame.current!.querySelector("img")!;
    const shown = image.getBoundingClientRect();
    const scale = Math.min(shown.width / image.naturalWidth, shown.height / image.naturalHeight);
    const x = (event.clientX - shown.left - shown.width / 2) / scale + image.naturalWidth / 2;
    const y = (event.clientY - shown.top - shown.height / 2) / scale + image.naturalHeight / 2;
    if (dragged.current < 6 && x >= 0 && y >= 0 && x < image.naturalWidth && y < image.naturalHeight)
      onPick?.(x, y);
  }

  return (
    <div class="zoomable">
      <div
        ref={frame}
        class={onPick ? "lens picking" : "lens"}
        onWheel={(event) => (event.preventDefault(), move(Math.exp(-event.deltaY / 400), event))}
        onPointerDown={(event) => {
          fingers.set(event.pointerId, event);
          event.currentTarget.setPointerCapture(event.pointerId);
          dragged.current = 0;
        }}
        onPointerMove={drag}
        onLostPointerCapture={(event) => fingers.delete(event.pointerId)}
        onClick={pick}
      >
        <div
          style={{
            transform: `translate(${view.x}px, ${view.y}px) scale(${view.scale})`,
            "--zoom": view.scale,
          }}
        >
          <Picture {...picture} />
        </div>
      </div>
      <div class="tools">
        <IconButton icon={Plus} label="Zoom the picture in" onClick={() => move(1.6)} />
        <IconButton icon={Minus} label="Zoom the picture out" onClick={() => move(1 / 1.6)} />
      </div>
    </div>
  );
}
