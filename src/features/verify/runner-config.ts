import { basename } from "node:path";
import { decodeFile } from "../../util/encoding.ts";
import { orUndefined } from "../../util/errors.ts";
import { isObject } from "../../util/types.ts";

/** Files that can make a test runner skip a test, or run something else in its place. */
const RUNNER_FILES = new RegExp(
  `(?:^|/)(?:${[
    "(?:conftest|noxfile|sitecustomize|usercustomize)\\.py|\\.?pytest\\.(?:ini|toml)|tox\\.(?:ini|toml)",
    "(?:jest|vitest|vite|ava|playwright|cypress)\\.(?:config|workspace)\\.\\w+|karma\\.conf\\.\\w+|\\.(?:mocharc|taprc)(?:\\.\\w+)?",
    "bunfig\\.toml|\\.npmrc|\\.yarnrc(?:\\.yml)?|\\.pnpmfile\\.\\w+",
    "\\.cargo/config(?:\\.toml)?|\\.config/nextest\\.toml",
    "\\.mvn/.*|mvnw|gradlew|junit-platform\\.properties|\\.rspec|phpunit\\.xml(?:\\.dist)?",
  ].join("|")})$`,
);
/** `python -m pytest` looks in the working directory first. */
const SHADOWS = /^(?:pytest|unittest)(?:\.py|\/__(?:init|main)__\.py)$/;
/** These do much besides running tests, so they count only if the check goes through them. */
const TASK_FILES: Readonly<Record<string, RegExp>> = {
  make: /(?:^|\/)(?:GNUm|[Mm])akefile$/,
  just: /(?:^|\/)\.?[Jj]ustfile$/,
  task: /(?:^|\/)Taskfile\.ya?ml$/,
  rake: /(?:^|\/)Rakefile$/,
};

type Part = (text: string) => unknown;

function keysOf(parse: (text: string) => unknown, paths: string): Part {
  const valueAt = (value: unknown, path: string): unknown =>
    path.split(".").reduce((sum, key) => (isObject(sum) ? sum[key] : undefined), value);
  return (text) => {
    const value = text.trim() ? parse(text) : undefined;
    return paths.split(" ").map((path) => valueAt(value, path));
  };
}

/** Versions are left out, so that an upgrade is no violation. */
function matchesOf(pattern: RegExp): Part {
  return (text) => (text.match(pattern) ?? []).map((match) => match.replace(/<version>[^<]*<\/version>|\s+/g, ""));
}

const GRADLE_TESTS = matchesOf(
  /^([ \t]*)(?:tasks\b.*\b)?[Tt]est\b.*\{[ \t]*\r?\n[^]*?^\1\}|^[ \t]*(?:tasks\b.*\b)?[Tt]est\b.*/gm,
);

/** The runner's part of each manifest, which also has dependencies and more that a job may well change. */
const MANIFESTS: Readonly<Record<string, Part>> = {
  "package.json": keysOf(Bun.JSONC.parse, "scripts jest mocha ava tap c8 nyc"),
  "deno.json": keysOf(Bun.JSONC.parse, "tasks test exclude"),
  "composer.json": keysOf(Bun.JSONC.parse, "scripts"),
  "pnpm-workspace.yaml": keysOf(Bun.YAML.parse, "packages scriptShell nodeOptions"),
  "pyproject.toml": keysOf(
    Bun.TOML.parse,
    "tool.pytest tool.tox tool.hatch.envs tool.poe tool.pdm.scripts project.entry-points.pytest11",
  ),
  "Cargo.toml": keysOf(
    Bun.TOML.parse,
    "test lib.test lib.doctest lib.harness package.autotests workspace.default-members workspace.exclude",
  ),
  "setup.cfg": matchesOf(/^\[(?:tool:pytest|tox:|testenv|aliases)[^]*?(?=^\[|$(?![^]))/gm),
  "pom.xml": matchesOf(
    /<artifactId>maven-(?:surefire|failsafe)-plugin<[^]*?<\/plugin>|<packaging>\s*pom|<(?:skip\w*|maven\.test\.[\w.]+|test\w*|surefire\.[\w.]+|(?:excludedG|g)roups)>[^<]*/g,
  ),
  "build.gradle": GRADLE_TESTS,
  "build.gradle.kts": GRADLE_TESTS,
};

/** `path` is from the working directory, and `commands` are the job's checks. */
export function isRunnerFile(path: string, commands: string): boolean {
  const isTaskFile = ([program, file]: [string, RegExp]): boolean =>
    file.test(path) && commands.split(/[\s;&|(]+/).includes(program);
  return RUNNER_FILES.test(path) || SHADOWS.test(path) || Object.entries(TASK_FILES).some(isTaskFile);
}

export function isManifest(path: string): boolean {
  return Object.hasOwn(MANIFESTS, basename(path));
}

/** A manifest that no longer parses counts as changed, since the runner's own parser may be more lenient. */
export function changesRunnerPart(
  path: string,
  before: Uint8Array | undefined,
  after: Uint8Array | undefined,
): boolean {
  const [was, is] = [before, after].map((content) =>
    orUndefined(() => MANIFESTS[basename(path)]!(content ? decodeFile(content) : "")),
  );
  return was !== undefined && !Bun.deepEquals(was, is);
}
