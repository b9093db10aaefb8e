import { createHash, createHmac } from "node:crypto";
import type { WireRequest } from "../request.ts";
import { demand } from "../rules.ts";

/** The only pair whose signatures the server accepts. */
export const AWS_KEYS = { accessKeyId: "AKIDSCRIPTEDMODEL", secretAccessKey: "test-secret-9b1e6c03d7f2a845" };

const AUTHORIZATION = /^AWS4-HMAC-SHA256 Credential=([^/]+)\/(\S+), ?SignedHeaders=(\S+), ?Signature=(\w+)$/;

function sha256(text: string): string {
  return createHash("sha256").update(text).digest("hex");
}

/** Every service but S3 signs the path encoded a second time. */
function canonicalPath(path: string): string {
  return path.replace(/[^\w.~/-]/g, (char) => `%${char.charCodeAt(0).toString(16).toUpperCase()}`);
}

export function checkSigV4({ path, headers, raw }: WireRequest): void {
  const [, accessKeyId, scope = "", signed = "", signature] = AUTHORIZATION.exec(headers.authorization ?? "") ?? [];
  demand(signature, "Missing Authentication Token", 403);
  demand(accessKeyId === AWS_KEYS.accessKeyId, "The security token included in the request is invalid.", 403);
  demand(scope.endsWith("/bedrock/aws4_request"), "Credential should be scoped to correct service: 'bedrock'.", 403);
  const names = signed.split(";");
  demand(names.includes("host"), "'Host' must be a 'SignedHeader' in the AWS Authorization.", 403);

  const [pathname = "", query = ""] = path.split("?");
  const lines = names.map((name) => `${name}:${headers[name]?.replace(/\s+/g, " ")}\n`).join("");
  const canonical = ["POST", canonicalPath(pathname), query, lines, signed, sha256(raw)].join("\n");
  const toSign = ["AWS4-HMAC-SHA256", headers["x-amz-date"], scope, sha256(canonical)].join("\n");
  let key = Buffer.from(`AWS4${AWS_KEYS.secretAccessKey}`);
  for (const part of [...scope.split("/"), toSign]) key = createHmac("sha256", key).update(part).digest();
  demand(
    key.toString("hex") === signature,
    "The request signature we calculated does not match the signature you provided.",
    403,
  );
}
