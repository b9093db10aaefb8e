import { formatBytes } from "../../../util/text.ts";
import { encode, WireError } from "./codec.ts";
import { type Fields, type MessageName, MESSAGES } from "./messages.ts";

export const MAX_PAYLOAD_BYTES = 16 * 1024 * 1024;
/** What the host may send to an extension that says it reads large frames. */
export const MAX_LARGE_PAYLOAD_BYTES = 256 * 1024 * 1024;

const HEADER_BYTES = 16;
const MAGIC = [0x50, 0x58, 0x42, 0x01];
const HAS_ID = 1;

const NAMES = new Map<number, MessageName>(
  Object.entries(MESSAGES).map(([name, [type]]) => [type, name as MessageName]),
);

export interface Header {
  type: number;
  flags: number;
  id: number;
  length: number;
}

export interface Frame {
  /** Absent for a type from a later version of the protocol. */
  name: MessageName | undefined;
  /** Present on a call and on its reply. */
  id: number | undefined;
  payload: Buffer;
}

export interface FrameOptions {
  id?: number;
  limit?: number;
}

function checkLength(length: number, limit: number): void {
  if (length <= limit) return;
  throw new WireError("payloadTooLarge", `a frame of ${formatBytes(length)}, over the limit of ${formatBytes(limit)}`);
}

/** Checks as much of the magic as has come, so that a short stray print is caught at once. */
function checkMagic(bytes: Buffer): void {
  if (MAGIC.every((byte, index) => index >= bytes.length || bytes[index] === byte)) return;
  throw new WireError("badMagic", `output that is not a PXB frame (${JSON.stringify(bytes.toString("utf8", 0, 40))})`);
}

export function encodeFrame<Name extends MessageName>(
  name: Name,
  message: Partial<Fields<Name>>,
  { id, limit = MAX_PAYLOAD_BYTES }: FrameOptions = {},
): Buffer {
  const bytes = encode(name, message, HEADER_BYTES);
  checkLength(bytes.length - HEADER_BYTES, limit);
  bytes.set(MAGIC);
  bytes.writeUInt16LE(MESSAGES[name][0], 4);
  bytes.writeUInt16LE(id === undefined ? 0 : HAS_ID, 6);
  bytes.writeUInt32LE(id ?? 0, 8);
  bytes.writeUInt32LE(bytes.length - HEADER_BYTES, 12);
  return bytes;
}

export function decodeHeader(bytes: Buffer, limit: number): Header {
  if (bytes.length < HEADER_BYTES) throw new WireError("shortBuffer", "a frame header that is cut short");
  checkMagic(bytes);
  const length = bytes.readUInt32LE(12);
  checkLength(length, limit);
  return { type: bytes.readUInt16LE(4), flags: bytes.readUInt16LE(6), id: bytes.readUInt32LE(8), length };
}

/** Cuts a byte stream into frames, wherever its reads happen to split. After an error it cannot go on. */
export class FrameReader {
  readonly #limit: number;
  #chunks: Uint8Array[] = [];
  #held = 0;
  /** The chunks are joined only once this much is held, which keeps the work on a large frame linear. */
  #needed = 0;

  constructor(limit: number) {
    this.#limit = limit;
  }

  *read(chunk: Uint8Array): Generator<Frame> {
    this.#chunks.push(chunk);
    this.#held += chunk.length;
    if (this.#held < this.#needed) return;

    let rest = Buffer.concat(this.#chunks);
    this.#needed = 0;
    while (rest.length >= HEADER_BYTES) {
      const { type, flags, id, length } = decodeHeader(rest, this.#limit);
      const end = HEADER_BYTES + length;
      if (end > rest.length) {
        this.#needed = end;
        break;
      }
      yield { name: NAMES.get(type), id: flags & HAS_ID ? id : undefined, payload: rest.subarray(HEADER_BYTES, end) };
      rest = rest.subarray(end);
    }
    checkMagic(rest);
    this.#chunks = rest.length > 0 ? [rest] : [];
    this.#held = rest.length;
  }
}
