import { PhiError } from "../../../util/errors.ts";
import { type Fields, type FieldType, type FieldValue, type MessageName, MESSAGES } from "./messages.ts";

export type WireProblem = "badWire" | "badTag" | "truncated" | "badMagic" | "payloadTooLarge" | "shortBuffer";

/** Bytes that are not PXB, or a message too large to send. */
export class WireError extends PhiError {
  override name = "WireError";
  override readonly kind: WireProblem;

  constructor(kind: WireProblem, message: string) {
    super(kind, message);
    this.kind = kind;
  }
}

const NUMBER = 1;
const SIZED = 2;
/** A tag and a kind. */
const FIELD_HEAD = 3;
const NUMBER_BYTES = 8;
const LENGTH_BYTES = 4;

const ZEROS: Record<FieldType, FieldValue> = {
  str: "",
  u16: 0,
  u32: 0,
  "u32?": 0,
  bool: false,
  "bool?": false,
  "u16[]": [],
};

interface Field {
  key: string;
  tag: number;
  type: FieldType;
  kind: typeof NUMBER | typeof SIZED;
  writtenWhenZero: boolean;
}

type Values = Record<string, unknown>;

interface Layout {
  fields: Field[];
  zero: Values;
}

const layouts: Partial<Record<MessageName, Layout>> = {};

function makeLayout(name: MessageName): Layout {
  const types: Record<string, FieldType> = MESSAGES[name][1];
  const fields = Object.entries(types).map(([key, type], index): Field => {
    const kind = typeof ZEROS[type] === "number" || typeof ZEROS[type] === "boolean" ? NUMBER : SIZED;
    return { key, tag: index + 1, type, kind, writtenWhenZero: kind === NUMBER && !type.endsWith("?") };
  });
  return { fields, zero: Object.fromEntries(fields.map(({ key, type }) => [key, ZEROS[type]])) };
}

function isBool(type: FieldType): boolean {
  return type === "bool" || type === "bool?";
}

function layoutOf(name: MessageName): Layout {
  return (layouts[name] ??= makeLayout(name));
}

/** What a field takes on the wire: nothing if it is left out. Values may come from scripts with no type check. */
function sizeOf({ key, type, kind, writtenWhenZero }: Field, value: unknown): number {
  if (!value && !writtenWhenZero) return 0;
  if (kind === NUMBER) return FIELD_HEAD + NUMBER_BYTES;
  if (type === "str" && typeof value === "string") return FIELD_HEAD + LENGTH_BYTES + Buffer.byteLength(value);
  if (type === "str" || !Array.isArray(value)) {
    throw new TypeError(`${key} must be ${type === "str" ? "a string" : "a list"}`);
  }
  return value.length > 0 ? FIELD_HEAD + LENGTH_BYTES + 2 + 2 * value.length : 0;
}

function writeList(bytes: Buffer, list: readonly number[], start: number): number {
  let at = bytes.writeUInt16LE(list.length, start);
  for (const item of list) at = bytes.writeUInt16LE(item, at);
  return at - start;
}

/** Encodes a payload, after `headroom` zero bytes that the caller may fill. */
export function encode<Name extends MessageName>(name: Name, message: Partial<Fields<Name>>, headroom = 0): Buffer {
  const { fields } = layoutOf(name);
  const values: Values = message;
  let size = headroom;
  for (const field of fields) size += sizeOf(field, values[field.key]);

  const bytes = Buffer.alloc(size);
  let at = headroom;
  for (const field of fields) {
    const value = values[field.key];
    if (field.type === "u16[]" ? !sizeOf(field, value) : !value && !field.writtenWhenZero) continue;
    bytes.writeUInt16LE(field.tag, at);
    bytes[at + 2] = field.kind;
    at += FIELD_HEAD;
    if (field.kind === NUMBER) {
      bytes.writeUInt32LE(Number(isBool(field.type) ? Boolean(value) : (value ?? 0)), at);
      at += NUMBER_BYTES;
    } else {
      const start = at + LENGTH_BYTES;
      const length = typeof value === "string" ? bytes.write(value, start) : writeList(bytes, value as number[], start);
      bytes.writeUInt32LE(length, at);
      at = start + length;
    }
  }
  return bytes;
}

function truncated(): WireError {
  return new WireError("truncated", "a message that is cut short");
}

function readList(bytes: Buffer, start: number, end: number): number[] {
  if (end - start < 2) throw truncated();
  const count = bytes.readUInt16LE(start);
  if (start + 2 + 2 * count > end) throw truncated();
  return Array.from({ length: count }, (_, index) => bytes.readUInt16LE(start + 2 + 2 * index));
}

function readNumber(bytes: Buffer, type: FieldType, at: number): number | boolean {
  const low = bytes.readUInt32LE(at);
  if (isBool(type)) return low !== 0 || bytes.readUInt32LE(at + 4) !== 0;
  return type === "u16" ? low & 0xffff : low;
}

/** Decodes a payload, or throws a `WireError`. Fields that a newer peer added are skipped. */
export function decode<Name extends MessageName>(name: Name, bytes: Buffer): Fields<Name> {
  const { fields, zero } = layoutOf(name);
  const values = { ...zero };
  const size = bytes.length;
  for (let at = 0; at < size;) {
    if (at + FIELD_HEAD > size) throw truncated();
    const tag = bytes.readUInt16LE(at);
    const kind = bytes[at + 2];
    const field = fields[tag - 1];
    if (tag === 0) throw new WireError("badTag", "a field with the tag 0");
    if (field ? kind !== field.kind : kind !== NUMBER && kind !== SIZED) {
      throw new WireError("badWire", `a ${name} whose field ${tag} is of the wrong kind`);
    }
    at += FIELD_HEAD;
    if (kind === NUMBER) {
      if (at + NUMBER_BYTES > size) throw truncated();
      if (field) values[field.key] = readNumber(bytes, field.type, at);
      at += NUMBER_BYTES;
    } else {
      const start = at + LENGTH_BYTES;
      if (start > size) throw truncated();
      at = start + bytes.readUInt32LE(at);
      if (at > size) throw truncated();
      if (field) {
        values[field.key] = field.type === "str" ? bytes.toString("utf8", start, at) : readList(bytes, start, at);
      }
    }
  }
  return values as Fields<Name>;
}
