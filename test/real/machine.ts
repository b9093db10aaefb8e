import { mkdirSync, mkdtempSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { removeTree } from "../../src/util/remove.ts";
import { NO_CLOUD, PHI } from "../support/phi.ts";
import { AS_NOBODY, IS_ROOT, NOBODY } from "../support/users.ts";

/** How this machine reaches the registries. Nothing else of its environment is passed on. */
const REGISTRY_ACCESS =
  /^(?:SSL_CERT_(?:FILE|DIR)|NODE_EXTRA_CA_CERTS|(?:CURL|REQUESTS)_CA_BUNDLE|PIP_(?:CERT|INDEX_URL)|GOPROXY|npm_config_registry|(?:https?|no)_proxy)$/i;

/**
 * Lays this machine's Rust, Node and Python out in $TARGET as rustup, nvm and pyenv do. Hard links make that quick, so
 * only folders change owner.
 */
const INSTALL_TOOLCHAINS = `
  place() { [ -e "$2" ] && return; mkdir -p "$(dirname "$2")"; cp -al "$1" "$2" 2>/dev/null || { rm -rf "$2"; cp -a "$1" "$2"; }; }
  if command -v rustup >/dev/null; then
    rust=$(rustc --print sysroot); name=$(rustup show active-toolchain | cut -d' ' -f1)
    for part in bin lib; do place "$rust/$part" "$TARGET/.rustup/toolchains/$name/$part"; done
    printf 'version = "12"\\ndefault_toolchain = "%s"\\n' "$name" > "$TARGET/.rustup/settings.toml"
    place "$(realpath "$(command -v rustup)")" "$TARGET/.cargo/bin/rustup"
    for proxy in cargo rustc rustdoc; do ln -sf rustup "$TARGET/.cargo/bin/$proxy"; done
  fi
  node="$TARGET/.nvm/versions/node/$(node --version)"
  place "$(node -p process.execPath)" "$node/bin/node"
  place "$(dirname "$(dirname "$(realpath "$(command -v npm)")")")" "$node/lib/node_modules/npm"
  ln -sf ../lib/node_modules/npm/bin/npm-cli.js "$node/bin/npm"
  echo "$node/bin"
  if command -v pyenv >/dev/null && [ "$(pyenv version-name)" != system ]; then
    version=$(pyenv version-name)
    for part in bin libexec pyenv.d "versions/$version"; do place "$(pyenv root)/$part" "$TARGET/.pyenv/$part"; done
    echo "$version" > "$TARGET/.pyenv/version"
    echo "$TARGET/.pyenv/versions/$version/lib"
  fi`;

async function run(argv, options) {
  const child = Bun.spawn(argv, { stdin: "ignore", stdout: "pipe", stderr: "pipe", ...options });
  const [stdout, stderr, exitCode] = await Promise.all([child.stdout.text(), child.stderr.text(), child.exited]);
  return { exitCode, stdout, stderr };
}

async function mustRun(argv, options) {
  const { exitCode, stdout, stderr } = await run(argv, options);
  if (exitCode !== 0) throw new Error(`${argv.at(-1)}\nended with ${exitCode}:\n${(stdout + stderr).slice(-4000)}`);
  return stdout;
}

/**
 * A developer's account: an ordinary user with toolchains, package caches and checkouts in a home folder of its own.
 * With `kept`, that is its home, and what was downloaded and built there stays for the next run.
 */
export async function developerMachine(kept = "") {
  // Not /tmp, which bubblewrap's sandbox treats unlike any place where a home is.
  const home = kept || realpathSync(mkdtempSync(join(Bun.env.TMPDIR ? tmpdir() : "/var/tmp", "phi-real-")));
  const placed = await mustRun(["bash", "-ec", INSTALL_TOOLCHAINS], { env: { ...process.env, TARGET: home } });
  const [nodeBin, pythonLib] = placed.trim().split("\n");
  const phi = join(home, ".local/bin/phi");
  mkdirSync(dirname(phi), { recursive: true });
  await mustRun(["cp", "-f", PHI, phi], {});
  const ownFolders = ["find", home, "-type", "d", "-exec", "chown", `${NOBODY}:${NOBODY}`, "{}", "+"];
  if (IS_ROOT) await mustRun(ownFolders, {});

  const inHome = [".cargo/bin", ".pyenv/shims", ".pyenv/bin", ".local/bin"].map((name) => join(home, name));
  const elsewhere = ["go", "mvn"].map((program) => dirname(Bun.which(program) ?? "/usr/bin/absent"));
  const env = {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => REGISTRY_ACCESS.test(name))),
    ...NO_CLOUD,
    HOME: home,
    LANG: "C.UTF-8",
    PATH: [nodeBin, ...inHome, ...new Set([...elsewhere, "/usr/bin", "/bin"])].join(":"),
    // Python was linked against its first place, and Java takes the home folder from the user database.
    ...(pythonLib && { LD_LIBRARY_PATH: pythonLib }),
    MAVEN_OPTS: `-Duser.home=${home}`,
    GOTOOLCHAIN: "local",
  };
  const launch = (argv, cwd, more) =>
    [[...(IS_ROOT ? AS_NOBODY : []), ...argv], { cwd, env: { ...env, ...more } }] as const;
  const bash = (script) => ["bash", "-eo", "pipefail", "-c", script];
  const machine = {
    home,
    /** Runs a script with no sandbox, and throws if it fails. */
    sh: (script, cwd = home, more = {}) => mustRun(...launch(bash(script), cwd, more)),
    passes: async (script, cwd, more = {}) => (await run(...launch(bash(script), cwd, more))).exitCode === 0,
    phi: (args, cwd, more) => run(...launch([phi, ...args], cwd, more)),
    async write(folder, files) {
      for (const [name, TEXT] of Object.entries(files)) {
        await machine.sh('mkdir -p "$(dirname "$NAME")"; printf %s "$TEXT" > "$NAME"', folder, { NAME: name, TEXT });
      }
    },
    [Symbol.dispose]: () => void (kept || removeTree(home)),
  };
  await machine.sh(`git config --global user.name Test; git config --global user.email test@example.com
    if command -v pyenv; then pyenv rehash; fi`);
  return machine;
}
