import { CA, site } from "./own-network.ts";
import { scratch } from "./scratch.ts";

export const REGISTRY = "https://registry.example.test";
const VERSIONS = ["1.0.0", "1.1.0"];

const pom = (artifact, version, rest = "") =>
  `<project><modelVersion>4.0.0</modelVersion><groupId>test.example</groupId><artifactId>${artifact}</artifactId><version>${version}</version>${rest}</project>`;

/** The sources of one version of a package called `dep`, for each ecosystem. */
const sources = (version) => ({
  "package/package.json": JSON.stringify({ name: "dep", version }),
  "package/index.js": `module.exports = "dep ${version}"`,
  "wheel/dep.py": `version = "dep ${version}"`,
  [`wheel/dep-${version}.dist-info/METADATA`]: `Metadata-Version: 2.1\nName: dep\nVersion: ${version}\n`,
  [`wheel/dep-${version}.dist-info/WHEEL`]: "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
  [`wheel/dep-${version}.dist-info/RECORD`]: `dep.py,,\ndep-${version}.dist-info/METADATA,,\ndep-${version}.dist-info/RECORD,,\n`,
  [`dep-${version}/Cargo.toml`]: `[package]\nname = "dep"\nversion = "${version}"\n`,
  [`dep-${version}/src/lib.rs`]: `pub const VERSION: &str = "dep ${version}";`,
  [`go/example.test/dep@v${version}/go.mod`]: "module example.test/dep\n",
  [`go/example.test/dep@v${version}/dep.go`]: `package dep\n\nconst Version = "dep ${version}"\n`,
  "jar/version.txt": `dep ${version}`,
});

const PACK = `
  zip() { (cd "$1" && python3 -c 'import os, sys, zipfile
with zipfile.ZipFile(sys.argv[1], "w") as z: [z.write(os.path.join(d, f)) for d, _, fs in os.walk(".") for f in fs]' "$2"); }
  mkdir -p "$OUT/go/example.test/dep/@v" "$OUT/maven/test/example/dep/$V"
  tar czf "$OUT/dep-$V.tgz" package; tar czf "$OUT/dep-$V.crate" "dep-$V"
  zip wheel "$OUT/dep-$V-py3-none-any.whl"; zip go "$OUT/go/example.test/dep/@v/v$V.zip"
  zip jar "$OUT/maven/test/example/dep/$V/dep-$V.jar"
  git init -q --bare -b main "$OUT/dep.git"; export GIT_DIR="$OUT/dep.git" GIT_WORK_TREE=jar
  git add -A; git -c user.name=A -c user.email=a@example.com commit -qm "$V"; git tag "v$V"; git update-server-info`;

/** Lays out a registry at `url` for npm, PyPI, crates, Go modules, Maven and git, with two versions of `dep` in each. */
async function publish(url) {
  const files = scratch();
  for (const version of VERSIONS) {
    using folder = scratch(sources(version));
    await Bun.$`bash -ec ${PACK}`.cwd(folder.dir).env({ PATH: process.env.PATH, OUT: files.dir, V: version }).quiet();
    files.write(`go/example.test/dep/@v/v${version}.mod`, "module example.test/dep\n");
    files.write(`go/example.test/dep/@v/v${version}.info`, JSON.stringify({ Version: `v${version}` }));
    files.write(`maven/test/example/dep/${version}/dep-${version}.pom`, pom("dep", version));
    const parent = `<packaging>pom</packaging><properties><dep>dep ${version}</dep></properties>`;
    files.write(`maven/test/example/parent/${version}/parent-${version}.pom`, pom("parent", version, parent));
  }
  const hash = async (algorithm, name) =>
    Bun.CryptoHasher.hash(algorithm, await Bun.file(files.path(name)).bytes(), "hex");
  const versions = {};
  const crates = [];
  for (const version of VERSIONS) {
    const dist = { tarball: `${url}/dep-${version}.tgz`, shasum: await hash("sha1", `dep-${version}.tgz`) };
    versions[version] = { name: "dep", version, dist };
    const cksum = await hash("sha256", `dep-${version}.crate`);
    crates.push(JSON.stringify({ name: "dep", vers: version, deps: [], features: {}, cksum }));
  }
  const time = Object.fromEntries(VERSIONS.map((version) => [version, "2020-01-01T00:00:00Z"]));
  files.write("npm/dep", JSON.stringify({ name: "dep", "dist-tags": { latest: VERSIONS.at(-1) }, versions, time }));
  files.write("crates/3/d/dep", crates.join("\n"));
  files.write("crates/config.json", JSON.stringify({ dl: `${url}/{crate}-{version}.crate` }));
  const wheels = VERSIONS.map((version) => `dep-${version}-py3-none-any.whl`);
  files.write("simple/dep/index.html", wheels.map((name) => `<a href="/${name}">${name}</a>`).join("\n"));
  return files;
}

async function answer(files, { url }) {
  const file = Bun.file(files.path(new URL(url).pathname.replace(/\/$/, "/index.html")));
  return (await file.exists()) ? new Response(file) : new Response("", { status: 404 });
}

/** The registry on loopback. With a `token`, it refuses whoever lacks that. `requested` has each path that was asked for. */
export async function localRegistry(token = "") {
  const requested = [];
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    fetch(request) {
      requested.push(new URL(request.url).pathname);
      const [scheme, login = ""] = request.headers.get("authorization")?.split(" ") ?? [];
      const isKnown = (scheme === "Basic" ? atob(login) : login).includes(token);
      return isKnown ? answer(files, request) : new Response("", { status: 401 });
    },
  });
  const { origin: url, host } = server.url;
  const files = await publish(url);
  return {
    url,
    host,
    requested,
    async [Symbol.asyncDispose]() {
      await server.stop(true);
      files[Symbol.dispose]();
    },
  };
}

/** The registry at `REGISTRY`, for tests in a network of their own. */
export async function registry() {
  const files = await publish(REGISTRY);
  const server = site("registry.example.test", (request) => answer(files, request));
  const trustStore = `${CA}.p12`;
  await Bun.$`keytool -importcert -noprompt -file ${CA} -keystore ${trustStore} -storepass changeit`.quiet().nothrow();
  const certificates = [
    "NODE_EXTRA_CA_CERTS",
    "npm_config_cafile",
    "SSL_CERT_FILE",
    "PIP_CERT",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "CARGO_HTTP_CAINFO",
  ];
  return {
    /** Makes each client trust it. */
    env: {
      ...Object.fromEntries(certificates.map((name) => [name, CA])),
      TRUST_FOR_JAVA: `-Djavax.net.ssl.trustStore=${trustStore} -Djavax.net.ssl.trustStorePassword=changeit`,
    },
    async [Symbol.asyncDispose]() {
      await server[Symbol.asyncDispose]();
      files[Symbol.dispose]();
    },
  };
}
