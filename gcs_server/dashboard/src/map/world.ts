// Web Mercator, on which the whole world is a square of side 1 with north at the top.
export const worldX = (lon: number) => lon / 360 + 0.5;
export const worldY = (lat: number) => 0.5 - Math.asinh(Math.tan((lat * Math.PI) / 180)) / (2 * Math.PI);
/** What to add to a longitude to bring it beside another, across the 180th meridian. */
export const turnsTo = (near: number, lon: number) => 360 * Math.round((near - lon) / 360);
