import type { ImageBlock } from "../src/core/messages.ts";
import { messageOf, PhiError } from "../src/util/errors.ts";
import { formatBytes } from "../src/util/text.ts";

const MAX_FILE_BYTES = 20 * 1024 * 1024;
const MAX_PIXELS = 64_000_000;
/** The strictest provider's limits: 2000 pixels a side once a request has many images, and 5 MB in base64. */
const MAX_SIDE = 2000;
const MAX_SENT_BYTES = 3_750_000;
const FORMATS_SENT_AS_THEY_ARE = ["png", "webp"];

/** PNG, JPEG, GIF, WebP and BMP, over the first bytes in hex. */
const SIGNATURE = /^(89504e470d0a1a0a|ffd8ff|474946383[79]61|52494646.{8}57454250|424d.{8}0{8})/;

/** An image in a form that every provider accepts, or undefined if the file is not one. A damaged one is an error. */
export async function imageBlock(file: Blob): Promise<ImageBlock | undefined> {
  if (!SIGNATURE.test((await file.slice(0, 12).bytes()).toHex())) return undefined;
  try {
    if (file.size > MAX_FILE_BYTES) throw new Error(`it is larger than ${formatBytes(MAX_FILE_BYTES)}`);
    const { bytes, format } = await prepare(await file.bytes());
    return { type: "image", data: bytes.toBase64(), mimeType: `image/${format}` };
  } catch (error) {
    const reason = messageOf(error).replace(/^Image: /, "");
    throw new PhiError("image", `Cannot use the image: ${reason}. Save a smaller or undamaged copy.`, { cause: error });
  }
}

async function prepare(original: Uint8Array): Promise<{ bytes: Uint8Array; format: string }> {
  const within = (side: number): Bun.Image =>
    new Bun.Image(original, { maxPixels: MAX_PIXELS }).resize(side, side, { fit: "inside", withoutEnlargement: true });
  const { width, height, format } = await within(MAX_SIDE).metadata();

  const fits = Math.max(width, height) <= MAX_SIDE && original.length <= MAX_SENT_BYTES;
  // A JPEG is always encoded anew: the decoder forgives damage that a provider does not, and applies its rotation.
  if (fits && FORMATS_SENT_AS_THEY_ARE.includes(format)) {
    // An image that a provider cannot decode would fail every later request.
    await within(1).png().bytes();
    return { bytes: original, format };
  }
  if (format !== "jpeg") {
    const bytes = await within(MAX_SIDE).png().bytes();
    if (bytes.length <= MAX_SENT_BYTES) return { bytes, format: "png" };
  }
  for (let side = MAX_SIDE; ; side = Math.floor(side * 0.75)) {
    const bytes = await within(side).jpeg({ quality: 85 }).bytes();
    if (bytes.length <= MAX_SENT_BYTES) return { bytes, format: "jpeg" };
  }
}
